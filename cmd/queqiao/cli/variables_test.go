package cli

import "testing"

func TestVariablesAndWholePins(t *testing.T) {
	sh := start(t).shell
	sh.prints(`Pins: +user="\$\{endpoint.vars.child}"`, "server add notes --auth bearer --secret open-sesame --pin user=${endpoint.vars.child} --url "+guardedEcho(t))
	sh.prints(`Variables: +room=study\nSecrets: +token$`, "endpoint add bear --outlet-only --var room=study --secret token=@"+writeFile(t, "t0ken"))
	sh.prints(`Variables: +child=c17, room=study\nSecrets: +token$`, "endpoint update bear --var child=c17")
	sh.fails("--var child is empty", "endpoint update bear --var child=")
	sh.fails(`"rom" is not set`, "endpoint update bear --remove-var rom")
	sh.prints(`Variables: +child=c17$`, "endpoint update bear --remove-var room --remove-secret token")

	sh.fails("cannot be used in a pin", "binding add notes bear --pin a=${endpoint.secrets.token}")
	sh.prints(`1 created`, "binding add notes bear --pin a=${endpoint.name}")
	sh.prints(`Pins: +b=2$`, "binding update notes bear --pin b:=2 --unpin a")
	sh.fails(`"a" is not pinned`, "binding update notes bear --unpin a")
	sh.fails(`"usr" is not pinned`, "server update notes --unpin usr")
	sh.prints(`Pins: +shelf="1"\n`, "server update notes --unpin user --pin shelf=1")
}
