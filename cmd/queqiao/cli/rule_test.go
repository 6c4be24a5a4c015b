package cli

import "testing"

func TestRulesAreAddedListedAndRemoved(t *testing.T) {
	sh := start(t).shell
	sh.prints("healthy", "server add notes --url "+serve(t, echoServer()))
	sh.prints("", "group add toys --server notes --default")
	sh.prints("", "endpoint add bear --outlet-only")
	sh.prints("", "binding add notes bear")
	const ofTool = " --endpoint bear --server notes --tool echo"
	sh.fails("Give --group, or --endpoint with --server", "rule add true --endpoint bear")
	sh.fails("unknown name", "rule add n<5"+ofTool)
	sh.fails(`no tool named "echoo"`, "rule add true"+ofTool+"o")
	sh.prints(`1 +args.n<5 +Less`, "rule add args.n<5 --refusal Less"+ofTool)
	sh.prints(`1 +args.n>1`, "rule add args.n>1 --group toys")
	sh.prints(`1 +args.n!=3`, "rule add args.n!=3 --group toys --server notes --stage-to bear")
	sh.prints(`all tools +args.n>1\s+notes +args.n!=3`, "group get toys")
	sh.prints(`echo +args.n<5 +Less`, "binding shape notes bear echo --reset")
	sh.prints(`echo +args.n<5 +Less`, "binding shape notes bear echo --name repeat")
	sh.prints(`repeat +args.n>1\s+repeat +args.n!=3\s+repeat +args.n<5`, "rule list --endpoint bear")
	sh.fails("Less (Refused by a rule of this tool", "call --endpoint bear repeat n:=5")
	sh.fails(`no rule "2"`, "rule delete 2"+ofTool)
	sh.prints("", "rule delete 1"+ofTool)
	sh.prints(`"n":5`, "call --endpoint bear repeat n:=5")
}
