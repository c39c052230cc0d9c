SHIM_FILES += \
	shim/support/adapter.c shim/support/adapter.h \
	shim/support/detour.c shim/support/detour.h \
	shim/support/environment.c shim/support/environment.h \
	shim/support/json.c shim/support/json.h \
	shim/support/library.h \
	shim/support/lock.c shim/support/lock.h \
	shim/support/number.c shim/support/number.h \
	shim/support/pool.c shim/support/pool.h \
	shim/support/spawn.c shim/support/spawn.h \
	shim/support/table.c shim/support/table.h

UNIT_TESTS += tests/shim/support/detour_test.c shim/support/detour.c
UNIT_TESTS += tests/shim/support/lock_test.c shim/support/lock.c
UNIT_TESTS += tests/shim/support/table_test.c shim/support/table.c
