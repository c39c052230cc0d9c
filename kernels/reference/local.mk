libhost_a_SOURCES += kernels/reference/backend.h
EXTRA_DIST += kernels/reference/kernels.cu

if HAVE_CUDA
libhost_a_SOURCES += kernels/reference/backend.c kernels/reference/evaluate.h

kernels/reference/backend.$(OBJEXT): kernels/reference/kernels.fatbin
kernels/reference/kernels.fatbin: kernels/reference/evaluate.h core/dtype.h core/element.h \
	$(REFERENCE_KERNELS)
CLEANFILES += kernels/reference/kernels.fatbin
else
libhost_a_SOURCES += kernels/reference/absent.c
endif
