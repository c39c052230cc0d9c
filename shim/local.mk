SHIM_FILES += \
	shim/adapter.c shim/adapter.h \
	shim/addresses.c shim/addresses.h \
	shim/capture.c shim/capture.h \
	shim/centre.c shim/layer.h \
	shim/children.c shim/children.h \
	shim/detour.c shim/detour.h \
	shim/environment.c shim/environment.h \
	shim/garbage.c shim/garbage.h \
	shim/hashing.c shim/hashing.h \
	shim/history.c shim/history.h \
	shim/inputs.c shim/inputs.h \
	shim/journal.c shim/journal.h \
	shim/json.c shim/json.h \
	shim/late.c shim/late.h \
	shim/late_cpu.c shim/late_cpu.h \
	shim/libraries.c shim/libraries.h \
	shim/number.c shim/number.h \
	shim/outputs.c shim/outputs.h \
	shim/pool.c shim/pool.h \
	shim/region.c shim/region.h \
	shim/scopes.c shim/scopes.h \
	shim/spawn.c shim/spawn.h \
	shim/stacks.c shim/stacks.h \
	shim/start.c shim/start.h \
	shim/storages.c shim/storages.h \
	shim/table.c shim/table.h \
	shim/thread.c shim/thread.h \
	shim/untraced.c shim/untraced.h

# The parts that need no job are also tested alone.
UNIT_TESTS += tests/shim/detour_test.c shim/detour.c
UNIT_TESTS += tests/shim/region_test.c shim/garbage.c shim/region.c
UNIT_TESTS += tests/shim/table_test.c shim/table.c

SHIM_EXPORT_LISTS += shim/exports.txt

nobase_dist_adapter_DATA += \
	core/dtype.h core/op.h core/op_rules.h core/record.h core/summary.h core/tensor.h \
	kernels/digest/digest.h \
	shim/build-adapter shim/layer.h shim/linkage.hpp

all-local: $(nobase_dist_adapter_DATA:%=lib/opsum/%)
lib/opsum/%: $(srcdir)/%
	$(AM_V_at)$(MKDIR_P) $(@D) && cp -f $< $@
CLEAN_FOLDERS += lib/opsum

include shim/cuda/local.mk
include shim/onednn/local.mk
include shim/paddle/local.mk
include shim/python/local.mk
include shim/torch/local.mk

shim_PROGRAMS += lib/libopsum.so
lib_libopsum_so_SOURCES = $(SHIM_FILES)
lib_libopsum_so_LDADD = libcommon.a $(CRYPTO_STATIC_LIBS) $(CUDA_SHIM_LIBS) -ldl
lib_libopsum_so_LDFLAGS = -shared -Wl,--version-script=shim/exports.map \
	-Wl,--as-needed,--gc-sections,-z,now,-z,nodelete
EXTRA_lib_libopsum_so_DEPENDENCIES = shim/exports.map

# The node has no name: a named version would silently end interception.
shim/exports.map: $(SHIM_EXPORT_LISTS)
	$(AM_V_GEN)$(MKDIR_P) shim && { echo '{ global:'; sed 's/$$/;/' $^; echo 'local: *; };'; } >$@
CLEANFILES += shim/exports.map
