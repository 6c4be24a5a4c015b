package cli

import "testing"

func TestAGroupIsStagedPromotedAndRolledBack(t *testing.T) {
	sh := start(t).shell
	sh.prints("healthy", "server add notes --url "+serve(t, echoServer()))
	sh.fails("need exactly one --server", "group add toys --tools echo")
	sh.prints(`Default: +yes\nRevision: +1\n(?s:.*)notes +a="b" +all`, "group add toys --server notes --pin a=b --default")
	sh.prints(`Groups: +toys`, "endpoint add bear --outlet-only")
	sh.prints(`Groups: +toys`, "endpoint add fox --outlet-only")
	sh.prints(`Bindings: +0\nProfile`, "endpoint add alone --outlet-only --group=")
	sh.prints(`echo +toys, revision 1`, "endpoint tools bear")

	sh.fails("nothing to stage", "group update toys --stage 5")
	sh.fails("percentage above 0", "group update toys --remove-server notes --stage 0")
	sh.prints(`revision 2, to 1 chosen(?s:.*)\n1 +1 +0 .*\n2 +1 +0 `, "group shape toys notes echo --name repeat --stage-to bear")
	sh.prints(`repeat +echo +toys, revision 2`, "endpoint tools bear")
	sh.prints(`echo +toys, revision 1`, "endpoint tools fox")
	sh.prints(`revision 2, to 100% and 1 chosen`, "group update toys --stage 100")
	sh.prints(`Revision: +2\n\n`, "group promote toys")
	sh.prints(`Revision: +3\n`, "group rollback toys")
	sh.prints(`notes +all; not echo`, "group update toys --server notes --exclude echo --unpin a")
	sh.prints(`(?s)4 +stable .*Excluded tools none → echo.*\n3 +.* operator +1 `, "group history toys")

	sh.prints(`2 matched, 2 changed`, "endpoint disable --group toys")
	sh.prints(`2 matched, 1 changed`, "endpoint move alone fox --to toys")
	sh.fails("Add --yes", "endpoint delete --group toys")
	sh.fails(`No group is named "toy"`, "endpoint list --group toy")
	sh.fails(`No group is named "toy"`, "history running --group toy")
	sh.prints(`"totalSize": +0|^\{\s*\}`, "history running --group toys --json")
	sh.prints(`toys +3 +0 +4 +yes +notes`, "group list")
}
