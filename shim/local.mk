SHIM_FILES += shim/layer.h shim/recorder.c
SHIM_EXPORT_LISTS += shim/exports.txt

nobase_dist_adapter_DATA += \
	core/dtype.h core/hints.h core/layer.h core/op.h core/record.h core/summary.h \
	core/tensor.h \
	kernels/digest/digest.h \
	shim/support/build-adapter shim/layer.h \
	shim/support/hooks.hpp shim/support/json.h shim/support/json.hpp shim/support/linkage.hpp \
	shim/support/source.h

all-local: $(nobase_dist_adapter_DATA:%=lib/opsum/%)
lib/opsum/%: $(srcdir)/%
	$(AM_V_at)$(MKDIR_P) $(@D) && cp -f $< $@
CLEAN_FOLDERS += lib/opsum

include shim/support/local.mk
include shim/record/local.mk
include shim/provenance/local.mk
include shim/process/local.mk

include shim/cuda/local.mk
include shim/onednn/local.mk
include shim/onnxruntime/local.mk
include shim/paddle/local.mk
include shim/python/local.mk
include shim/tensorflow/local.mk
include shim/torch/local.mk

shim_PROGRAMS += lib/libopsum.so
lib_libopsum_so_SOURCES = $(SHIM_FILES)
lib_libopsum_so_LDADD = libcommon.a $(CRYPTO_STATIC_LIBS) $(CUDA_SHIM_LIBS) -ldl
lib_libopsum_so_LDFLAGS = -shared $(LTO_CFLAGS) -Wl,--version-script=shim/exports.map \
	-Wl,--as-needed,--gc-sections,-z,now,-z,nodelete
EXTRA_lib_libopsum_so_DEPENDENCIES = shim/exports.map

# What every op runs through is optimised as a whole. Other programs link it as plain objects.
HOT_OBJECTS = shim/recorder shim/record/% shim/provenance/% \
	$(addprefix shim/support/,json lock number pool table) $(addprefix core/,dtype layer log tensor) \
	$(addprefix kernels/digest/,digest kernels pass scratch tile_reader totals tree)
$(addsuffix .$(OBJEXT),$(HOT_OBJECTS)): HOT_CFLAGS = $(LTO_CFLAGS)

check_PROGRAMS += tests/fake_layer
tests_fake_layer_SOURCES = tests/shim/fake_layer.c $(SHIM_FILES)
tests_fake_layer_LDADD = $(lib_libopsum_so_LDADD)

# The node has no name: a named version would silently end interception.
shim/exports.map: $(SHIM_EXPORT_LISTS)
	$(AM_V_GEN)$(MKDIR_P) shim && { echo '{ global:'; sed 's/$$/;/' $^; echo 'local: *; };'; } >$@
CLEANFILES += shim/exports.map
