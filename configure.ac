AC_PREREQ([2.69])
AC_INIT([opsum], [0.1.0])
AC_CONFIG_SRCDIR([core/tensor.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_CONFIG_HEADERS([config.h])

dnl Autoconf deletes "core" after each test, and here that is a folder.
rm() { if test "${2-}" = core; then shift 2; set -- -f "$[]@"; fi; command rm "$[]@"; }

AC_CANONICAL_HOST
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects no-define tar-pax -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_SUBST([ARFLAGS], [cr])
AM_PROG_AR
AC_PROG_RANLIB
AC_PROG_AWK
PKG_PROG_PKG_CONFIG

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

OPSUM_LTO

OPSUM_REQUIRE([SQLITE], [sqlite3 >= 3.33], [libsqlite3-dev])
OPSUM_REQUIRE([JANSSON], [jansson >= 2.11], [libjansson-dev])
OPSUM_REQUIRE([CRYPTO], [libcrypto], [libssl-dev])
OPSUM_STATIC_CRYPTO
dnl The GPU kit runs where these two may not be installed.
AC_SUBST([KIT_LIBS], ["-Wl,-Bstatic $SQLITE_LIBS $JANSSON_LIBS -Wl,-Bdynamic"])

PKG_CHECK_MODULES([CRITERION], [criterion], [have_criterion=yes], [have_criterion=no])
AM_CONDITIONAL([HAVE_CRITERION], [test "$have_criterion" = yes])

OPSUM_ONEDNN
OPSUM_CUDA
AM_CONDITIONAL([HOST_X86_64], [test "$host_cpu" = x86_64])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
