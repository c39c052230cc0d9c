# Each folder's local.mk adds to the variables that are started here. The build tree has the
# installed layout (bin/, lib/), so opsum runs from it as it is.

ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -I$(srcdir) -include config.h -D_GNU_SOURCE $(LAYOUT_CPPFLAGS) \
	$(SQLITE_CFLAGS) $(JANSSON_CFLAGS) $(CRYPTO_CFLAGS) $(CRITERION_CFLAGS) $(CUDA_CPPFLAGS)
# The program and the shim find each other by relative paths, so an installed tree can be moved.
LAYOUT_CPPFLAGS := \
	-DBINDIR_TO_LIBDIR='"$(shell realpath -ms --relative-to='$(bindir)' '$(libdir)')"' \
	-DLIBDIR_TO_BINDIR='"$(shell realpath -ms --relative-to='$(libdir)' '$(bindir)')"'
AM_CFLAGS = -std=c11 -Wall -Wextra -Wshadow -Wstrict-prototypes $(WERROR) -pthread \
	-fPIC -fvisibility=hidden -ffp-contract=off $(NO_LTO_CFLAGS) $(HOT_CFLAGS) -Wa,-I$(srcdir)

# libcommon: what both the shim and opsum's own processes may use. It needs only libc.
# libhost: the rest of the command, apart from main, so that tests can link it.
noinst_LIBRARIES = libcommon.a libhost.a
libcommon_a_SOURCES =
libhost_a_SOURCES =
HOST_LIBS = libhost.a libcommon.a $(SQLITE_LIBS) $(JANSSON_LIBS) $(CRYPTO_STATIC_LIBS) -lm -ldl

bin_PROGRAMS = bin/opsum
bin_opsum_SOURCES = viewer/cli/main.c
bin_opsum_LDADD = $(HOST_LIBS)

# An ordinary link with -shared: libtool would add a RUNPATH and version suffixes.
shimdir = $(libdir)
shim_PROGRAMS =
SHIM_FILES =
SHIM_EXPORT_LISTS =

# What is compiled on the user's machine, against the job's own headers.
adapterdir = $(libdir)/opsum
nobase_dist_adapter_DATA =

# For EXTRA_DIST. Naming a folder there would also ship the objects that were built in it.
files_like = $(patsubst $(srcdir)/%,%,$(wildcard $(addprefix $(srcdir)/,$(1))))

EMBEDDED =
UNIT_TESTS =
BENCHMARKS =
BUILT_SOURCES =
CLEANFILES =
CLEAN_FOLDERS =
EXTRA_DIST = $(EMBEDDED) $(SHIM_EXPORT_LISTS)
EXTRA_PROGRAMS =
check_PROGRAMS =
noinst_PROGRAMS =

include core/local.mk
include kernels/digest/local.mk
include kernels/reference/local.mk
include reference/local.mk
include shim/local.mk
include store/local.mk
include viewer/local.mk
include examples/local.mk
include tests/local.mk

include docs/local.mk

EXTRA_DIST += LICENSE README.md pyproject.toml packaging/backend.py packaging/bundle.py scripts

clean-local:
	rm -rf $(CLEAN_FOLDERS)

# Objects that embed a file are rebuilt when any such file changes.
EMBEDDERS = $(shell cd $(srcdir) && grep -l '^EMBED' $(filter %.c,$(libhost_a_SOURCES)))
$(EMBEDDERS:.c=.$(OBJEXT)): $(EMBEDDED)

# `make bench BENCHMARKS=bench-digest` runs one alone. Never side by side: they would compete.
.PHONY: bench
bench: all
	@for benchmark in $(BENCHMARKS); do $(MAKE) --no-print-directory $$benchmark || exit; done
