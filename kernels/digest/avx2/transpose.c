#include "kernels/digest/avx2/avx2.h"

/* The start of each column is prefetched: the hardware cannot guess where the next one lies. */
enum { PREFETCH_BYTES = 256 };

AVX2_INLINE void interleave(__m256i a, __m256i b, int size, __m256i *low, __m256i *high) {
    switch (size) {
    case 1:
        *low = _mm256_unpacklo_epi8(a, b);
        *high = _mm256_unpackhi_epi8(a, b);
        break;
    case 2:
        *low = _mm256_unpacklo_epi16(a, b);
        *high = _mm256_unpackhi_epi16(a, b);
        break;
    case 4:
        *low = _mm256_unpacklo_epi32(a, b);
        *high = _mm256_unpackhi_epi32(a, b);
        break;
    default:
        *low = _mm256_unpacklo_epi64(a, b);
        *high = _mm256_unpackhi_epi64(a, b);
    }
}

/* Two squares of 16 bytes a side, one in each half of the vectors. Interleaving the first half of
 * a square's vectors with the second, log2(side) times over, transposes it. */
AVX2_INLINE void transpose_squares(uint8_t *to, int64_t row_bytes, const uint8_t *from,
                                   const int64_t *offsets, int size) {
    const int side = 16 / size;
    __m256i vectors[16], next[16];
    UNROLLED for (int v = 0; v < side; v++) {
        vectors[v] = _mm256_loadu2_m128i((const __m128i *)(from + offsets[side + v]),
                                         (const __m128i *)(from + offsets[v]));
    }
    UNROLLED for (int round = 0; round < __builtin_ctz((unsigned)side); round++) {
        UNROLLED for (int v = 0; v < side / 2; v++) {
            interleave(vectors[v], vectors[side / 2 + v], size, &next[2 * v], &next[2 * v + 1]);
        }
        UNROLLED for (int v = 0; v < side; v++) { vectors[v] = next[v]; }
    }
    UNROLLED for (int v = 0; v < side; v++) {
        _mm256_storeu_si256((__m256i *)(to + v * row_bytes), vectors[v]);
    }
}

AVX2_INLINE void prefetch_columns(const struct transposition *job, int64_t first, int64_t count) {
    int64_t bytes = job->rows * job->element_size;
    bytes = bytes < PREFETCH_BYTES ? bytes : PREFETCH_BYTES;
    for (int64_t column = first; column < first + count && column < job->columns; column++) {
        const uint8_t *start = job->from + job->offsets[column];
        for (int64_t byte = 0; byte < bytes; byte += 64) {
            __builtin_prefetch(start + byte, 0, 2);
        }
    }
}

/* At the edges, squares overlap the ones before them. */
AVX2_INLINE void transpose_sized(const struct transposition *whole, int size) {
    const struct transposition job = *whole;
    const int64_t height = 16 / size, width = 2 * height;
    if (job.rows < height || job.columns < width) {
        digest_portable_kernels.transpose(whole);
        return;
    }
    for (int64_t left = 0; left < job.columns; left += 2 * width) {
        int64_t first = left + width < job.columns ? left : job.columns - width;
        int64_t second = left + 2 * width < job.columns ? left + width : job.columns - width;
        prefetch_columns(&job, left + 2 * width, 2 * width);
        for (int64_t top = 0; top < job.rows; top += height) {
            int64_t row = top + height < job.rows ? top : job.rows - height;
            uint8_t *to = job.to + row * job.row_bytes;
            const uint8_t *from = job.from + row * size;
            transpose_squares(to + first * size, job.row_bytes, from, job.offsets + first, size);
            transpose_squares(to + second * size, job.row_bytes, from, job.offsets + second, size);
        }
    }
}

AVX2 void avx2_transpose(const struct transposition *job) {
    switch (job->element_size) {
    case 1:
        transpose_sized(job, 1);
        break;
    case 2:
        transpose_sized(job, 2);
        break;
    case 4:
        transpose_sized(job, 4);
        break;
    case 8:
        transpose_sized(job, 8);
        break;
    default:
        digest_portable_kernels.transpose(job);
    }
}
