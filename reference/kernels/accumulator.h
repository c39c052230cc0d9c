/* Reduces many values to one, and bounds the error of doing so in any order. Pure functions. */
#ifndef OPSUM_REFERENCE_KERNELS_ACCUMULATOR_H
#define OPSUM_REFERENCE_KERNELS_ACCUMULATOR_H

#include "reference/kernels/value.h"

enum reducer {
    REDUCE_NONE,
    REDUCE_SUM,
    REDUCE_PRODUCT,
    REDUCE_MAX, /* NaN wins, and then the first of equals */
    REDUCE_MIN,
    REDUCE_ARGMAX,
    REDUCE_ARGMIN
};

struct reduction {
    enum reducer reducer;
    struct precision precision; /* of the accumulator; zero for integers */
    double term_unit;           /* what narrowing a product's factors may cost, as in TF32 */
    double spill_unit;          /* of the type in which a few partial sums may be stored */
    bool independent;           /* the terms' own errors are unrelated, and add in quadrature */
};

struct tally {
    double total, compensation; /* for an extreme, `total` is the best so far */
    double magnitude, carried, carried_squares;
    int64_t terms, position;
};

enum { MOST_SPILLS = 8 };

PORTABLE struct tally tally_start(const struct reduction *reduction) {
    struct tally tally = {reduction->reducer == REDUCE_PRODUCT ? 1.0 : 0.0, 0, 0, 0, 0, 0, 0};
    return tally;
}

/* Neumaier's summation keeps the reference's own error below one rounding. */
PORTABLE void tally_sum(struct tally *tally, struct value term) {
    double total = tally->total + term.number;
    bool total_is_larger = fabs(tally->total) >= fabs(term.number);
    tally->compensation += total_is_larger ? (tally->total - total) + term.number
                                           : (term.number - total) + tally->total;
    tally->total = total;
    tally->magnitude += fabs(term.number);
    tally->carried += term.error;
    tally->carried_squares += term.error * term.error;
    tally->terms += term.number != 0;
}

PORTABLE void tally_extreme(struct tally *tally, struct value term, int64_t position, bool most) {
    bool better = most ? term.number > tally->total : term.number < tally->total;
    if (tally->terms++ == 0 || better || (isnan(term.number) && !isnan(tally->total))) {
        tally->total = term.number;
        tally->position = position;
    }
    tally->carried = larger(tally->carried, term.error);
}

PORTABLE void tally_add(struct tally *tally, const struct reduction *reduction, struct value term,
                        int64_t position) {
    enum reducer reducer = reduction->reducer;
    if (reducer == REDUCE_SUM) {
        tally_sum(tally, term);
    } else if (reducer == REDUCE_PRODUCT) {
        struct value product = value_product(value_of(tally->total, tally->carried), term);
        tally->total = product.number;
        tally->carried = product.error;
        if (tally->terms++ > 0 && isfinite(product.number)) {
            tally->carried += rounding_error(product.number, reduction->precision);
        }
    } else {
        tally_extreme(tally, term, position, reducer == REDUCE_MAX || reducer == REDUCE_ARGMAX);
    }
}

/* Roundings of random sign add up like the square root of their number. */
PORTABLE double error_growth(double additions) {
    return smaller(additions, 16 + 3 * sqrt(additions));
}

PORTABLE struct value tally_total(const struct tally *tally, const struct reduction *reduction) {
    if (!isfinite(tally->total)) {
        return value_of(tally->total, isinf(tally->carried) ? INFINITY : 0);
    }
    double total = tally->total + tally->compensation;
    double additions = larger((double)tally->terms - 1, 0);
    double largest_partial = (tally->magnitude + fabs(total)) / 2;
    double usual_partial = fabs(total) + 4 * tally->magnitude / sqrt(additions + 1);
    double rounding = error_growth(additions) * reduction->precision.unit * largest_partial;
    double spilling = smaller(2 * additions, MOST_SPILLS) * reduction->spill_unit *
                      smaller(largest_partial, usual_partial);
    double underflow = smaller(tally->magnitude, additions * reduction->precision.floor);
    double carried = reduction->independent
                         ? smaller(tally->carried, 2 * sqrt(tally->carried_squares))
                         : tally->carried;
    return value_of(total, carried + rounding + spilling + underflow +
                               reduction->term_unit * tally->magnitude);
}

PORTABLE double product_spilling(const struct tally *tally, const struct reduction *reduction) {
    double size = isfinite(tally->total) ? fabs(tally->total) : 0;
    return smaller((double)tally->terms, MOST_SPILLS) * reduction->spill_unit * size;
}

PORTABLE struct value tally_result(const struct tally *tally, const struct reduction *reduction) {
    switch (reduction->reducer) {
    case REDUCE_SUM:
        return tally_total(tally, reduction);
    case REDUCE_PRODUCT:
        return value_of(tally->total, tally->carried + product_spilling(tally, reduction));
    case REDUCE_MAX:
        return value_of(tally->terms ? tally->total : -INFINITY, tally->carried);
    case REDUCE_MIN:
        return value_of(tally->terms ? tally->total : INFINITY, tally->carried);
    default:
        return tally->carried > 0 ? undetermined() : value_of((double)tally->position, 0);
    }
}

#endif
