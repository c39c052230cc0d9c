SHIM_FILES += \
	shim/provenance/addresses.c shim/provenance/addresses.h \
	shim/provenance/byte_range.c shim/provenance/byte_range.h \
	shim/provenance/first_row.c shim/provenance/first_row.h \
	shim/provenance/graph_values.c shim/provenance/graph_values.h \
	shim/provenance/history.c shim/provenance/history.h \
	shim/provenance/inputs.c shim/provenance/inputs.h \
	shim/provenance/late.c shim/provenance/late.h \
	shim/provenance/names.c shim/provenance/names.h \
	shim/provenance/outputs.c shim/provenance/outputs.h \
	shim/provenance/regions.c shim/provenance/regions.h \
	shim/provenance/slices.c shim/provenance/slices.h \
	shim/provenance/snapshot.c shim/provenance/snapshot.h \
	shim/provenance/storages.c shim/provenance/storages.h \
	shim/provenance/uninitialized.c shim/provenance/uninitialized.h

UNIT_TESTS += tests/shim/provenance/byte_range_test.c \
	shim/provenance/byte_range.c shim/provenance/uninitialized.c
