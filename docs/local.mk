# The man pages are made from the help texts, so the two cannot drift apart.
HELP_TEXTS = $(filter viewer/cli/help/%.txt,$(EMBEDDED))
man1_MANS = docs/opsum.1 $(HELP_TEXTS:viewer/cli/help/%.txt=docs/opsum-%.1)
TO_MAN = $(AWK) -v version=$(PACKAGE_VERSION) -f $(srcdir)/docs/man.awk

docs/opsum.1: bin/opsum$(EXEEXT) docs/man.awk
	$(AM_V_GEN)$(MKDIR_P) docs && bin/opsum --help | \
	    $(TO_MAN) -v name=opsum -v summary='find where two runs of a training job diverge' >$@
docs/opsum-%.1: viewer/cli/help/%.txt bin/opsum$(EXEEXT) docs/man.awk
	$(AM_V_GEN)$(MKDIR_P) docs && $(TO_MAN) -v name=opsum-$* \
	    -v summary="`bin/opsum --help | sed -n 's/^  $*  *//p'`" $< >$@

completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = packaging/completion/opsum

CLEANFILES += $(man1_MANS)
EXTRA_DIST += docs/man.awk
dist_doc_DATA = README.md $(call files_like,docs/*.md docs/*.png)
