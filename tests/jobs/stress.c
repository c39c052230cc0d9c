/* A job that runs real oneDNN primitives and then misbehaves as asked.
 *
 *     stress COUNT ACTION [ACTION...]
 *
 * Each "work" action runs COUNT reorders. The job prints a checksum of its results at the end. */
#include <dnnl.h>
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIDE = 8, PAGE = 4096, THREADS = 32, FORKS = 20, BUSY_THREADS = 2, WARM_UP = 1000 };

static long count;
static dnnl_engine_t engine;
static _Atomic unsigned long checksum;
static volatile sig_atomic_t signals_seen;
static _Atomic int quitting, warm_threads;

static void check(int ok, const char *what) {
    if (!ok) {
        fprintf(stderr, "stress: %s\n", what);
        exit(99);
    }
}

struct transposer {
    dnnl_stream_t stream;
    dnnl_primitive_t primitive;
    dnnl_exec_arg_t arguments[2];
    float *from, *to;
};

static dnnl_memory_t create_matrix(dnnl_format_tag_t tag, float **data) {
    dnnl_memory_t memory;
    dnnl_memory_desc_t layout;
    dnnl_dims_t dims = {SIDE, SIDE};
    *data = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
#if DNNL_VERSION_MAJOR < 3
    check(!dnnl_memory_desc_init_by_tag(&layout, 2, dims, dnnl_f32, tag), "layout");
    check(!dnnl_memory_create(&memory, &layout, engine, *data), "memory");
#else
    check(!dnnl_memory_desc_create_with_tag(&layout, 2, dims, dnnl_f32, tag), "layout");
    check(!dnnl_memory_create(&memory, layout, engine, *data), "memory");
    dnnl_memory_desc_destroy(layout);
#endif
    return memory;
}

static struct transposer create_transposer(void) {
    struct transposer made;
    dnnl_primitive_desc_t description;
#if DNNL_VERSION_MAJOR < 3
    const dnnl_memory_desc_t *layouts[2];
#else
    const_dnnl_memory_desc_t layouts[2];
#endif
    made.arguments[0] = (dnnl_exec_arg_t){DNNL_ARG_FROM, create_matrix(dnnl_ab, &made.from)};
    made.arguments[1] = (dnnl_exec_arg_t){DNNL_ARG_TO, create_matrix(dnnl_ba, &made.to)};
    for (int i = 0; i < 2; i++) {
        dnnl_memory_get_memory_desc(made.arguments[i].memory, &layouts[i]);
    }
    check(!dnnl_stream_create(&made.stream, engine, dnnl_stream_default_flags), "stream");
    check(!dnnl_reorder_primitive_desc_create(&description, layouts[0], engine, layouts[1], engine,
                                              NULL),
          "reorder");
    check(!dnnl_primitive_create(&made.primitive, description), "primitive");
    dnnl_primitive_desc_destroy(description);
    return made;
}

static void transpose(struct transposer *with, long times) {
    for (long i = 0; i < times; i++) {
        with->from[1] = (float)(i % 1000000);
        check(!dnnl_primitive_execute(with->primitive, with->stream, 2, with->arguments), "run");
        checksum += (unsigned long)with->to[SIDE];
    }
}

static struct transposer mine;
static struct transposer theirs[THREADS];

static void work(void) { transpose(&mine, count); }

static void *work_on_thread(void *with) {
    transpose(with, count);
    return NULL;
}

static void *work_until_told(void *with) {
    for (long done = 1; !quitting; done++) {
        struct transposer *own = with;
        dnnl_primitive_execute(own->primitive, own->stream, 2, own->arguments);
        warm_threads += done == WARM_UP;
    }
    return NULL;
}

static void on_threads(int how_many, void *(*task)(void *), void (*meanwhile)(void)) {
    pthread_t threads[THREADS];
    for (int i = 0; i < how_many; i++) {
        theirs[i] = create_transposer();
    }
    for (int i = 0; i < how_many; i++) {
        check(!pthread_create(&threads[i], NULL, task, &theirs[i]), "thread");
    }
    meanwhile();
    quitting = 1;
    for (int i = 0; i < how_many; i++) {
        pthread_join(threads[i], NULL);
    }
}

static void many_threads(void) { on_threads(THREADS, work_on_thread, work); }

/* A sanitizer's allocator, unlike libc's, stays locked in a child if a thread was filling its cache
 * at the fork. So the threads fill theirs first. */
static void fork_children(void) {
    while (warm_threads < BUSY_THREADS) {
        usleep(1000);
    }
    for (int i = 0; i < FORKS; i++) {
        int status = 0;
        pid_t child = fork();
        if (child == 0) {
            work();
            _exit(7);
        }
        check(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 7, "child");
    }
}

static void fork_among_threads(void) { on_threads(BUSY_THREADS, work_until_told, fork_children); }

static void crash_inside_op(void) {
    mprotect(mine.to, PAGE, PROT_READ);
    work();
}

static void get_killed(void) { raise(SIGKILL); }

static void leave_at_once(void) { _exit(3); }

static void become_another(void) {
    execl("/proc/self/exe", "stress", "5", "work", NULL);
    check(0, "exec");
}

/* The descriptors' numbers then go to a file of the job's, which nothing else may touch. */
static void close_everything(void) {
    for (int descriptor = 3; descriptor < 1024; descriptor++) {
        close(descriptor);
    }
    for (int i = 0; i < 16; i++) {
        check(open("own-file", O_RDWR | O_CREAT, 0600) == 3 + i, "a descriptor was taken");
    }
}

static void await_line(void) {
    printf("%d\n", getpid());
    fflush(stdout);
    while (getchar() == EOF && errno == EINTR) {
        clearerr(stdin);
        errno = 0;
    }
}

static void count_signal(int number) {
    (void)number;
    signals_seen++;
}

static void count_signals(void) {
    signal(SIGINT, count_signal);
    signal(SIGTERM, count_signal);
    await_line();
    printf("signals %d\n", (int)signals_seen);
}

static void print_surroundings(void) {
    sigset_t blocked;
    fesetround(FE_UPWARD);
    feclearexcept(FE_ALL_EXCEPT);
    errno = EDOM;
    work();
    int error = errno;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    printf("errno %d flags %d rounding %d blocked %d %d children %d descriptor %d\n", error,
           fetestexcept(FE_ALL_EXCEPT), fegetround(), sigismember(&blocked, SIGTERM),
           sigismember(&blocked, SIGCHLD), waitpid(-1, NULL, WNOHANG | __WALL), dup(0));
    fesetround(FE_TONEAREST);
}

static const struct {
    const char *name;
    void (*perform)(void);
} actions[] = {
    {"work", work},
    {"threads", many_threads},
    {"fork", fork_among_threads},
    {"segv", crash_inside_op},
    {"kill", get_killed},
    {"abort", abort},
    {"_exit", leave_at_once},
    {"exec", become_another},
    {"close", close_everything},
    {"wait", await_line},
    {"signals", count_signals},
    {"surroundings", print_surroundings},
};

int main(int argc, char **argv) {
    check(argc > 2, "usage: stress COUNT ACTION...");
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    count = strtol(argv[1], NULL, 10);
    check(!dnnl_engine_create(&engine, dnnl_cpu, 0), "engine");
    mine = create_transposer();
    for (int i = 2; i < argc; i++) {
        size_t action = 0;
        while (strcmp(actions[action].name, argv[i]) != 0) {
            check(++action < sizeof actions / sizeof *actions, "no such action");
        }
        actions[action].perform();
    }
    printf("checksum %lu\n", checksum);
    return 0;
}
