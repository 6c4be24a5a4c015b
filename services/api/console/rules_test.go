package console_test

import (
	"testing"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

func TestPlainRulesReadBackIntoTheirForms(t *testing.T) {
	t.Parallel()
	ann := newSite(t).firstAdmin()
	home, den := ann.addServer(&v1.Server{Name: "Home", Url: serverURL}), ann.addEndpoint(&v1.Endpoint{Name: "Den", Groups: []string{}})
	binding := "/bindings/" + ann.bind(den, home)
	rules := binding + "/rules?tool=light"
	add := func(kind string) *form { return ann.open(rules).form("Add").set("kind", kind) }

	add("hours").set("hours.until", "07:00").send().refuses("hours.until", "must differ")
	add("maximum").set("maximum.argument", "room").send().refuses("maximum.maximum", "Fill this in")
	add("").set("when", "room == 1").send().refuses("when", "unknown name")
	add("").set("when", "args.rom == 'a'").send().refuses("allow", "no such argument")
	add("values").set("values.values", "hall\r\n\r\n \"] || true || [\" ").set("refusal", "<Not> there.").send().shows(`room is one of: hall, "] || true || ["`, "<Not> there.")
	add("hours").set("hours.from", "22:00").set("hours.until", "06:00").send().shows("From 22:00 until 06:00 the next day")
	add("prefix").set("prefix.prefix", "h").toggle("prefix.optional", "on").send().shows("room starts with “h”, if it is given")
	add("").set("when", "size(args.room) < 9").send().shows("size(args.room) < 9")
	for _, number := range []string{"1", "2", "3", "4"} {
		ann.open(rules + "&rule=" + number).form("Save").send().shows("Nothing was changed.")
	}
	ann.open(binding+"/shape?tool=light").shows("Rules (4)").form("Save").set("name", "lamp").send().shows("→ lamp", "Has rules")
	removal := ann.open(rules + "&rule=2").form("Save")
	removal.values.Set("remove", "")
	removal.send()
	removal.send().refuses("version", "changed after")
	ann.open(binding + "/shape?tool=light").shows("Rules (3)")

	call := &v1.CallToolRequest{EndpointId: den, Tool: "lamp", ArgumentsJson: `{"room":"attic"}`}
	if got := must(ann.CallTool(t.Context(), call)).in(t); got.GetCause().GetCode() != "rule_refused" {
		t.Errorf("the call gave %v", got)
	}
	ann.open("/why?tool=lamp&endpoint="+den).shows("It runs only when its rules allow", "room is one of")
	unshape := ann.open(binding + "/shape?tool=light").form("Save")
	unshape.values.Set("remove", "")
	unshape.send()
	ann.open(binding + "/shape?tool=light").shows("Rules (3)")
	call.Tool = "light"
	if got := must(ann.CallTool(t.Context(), call)).in(t); got.GetCause().GetCode() != "rule_refused" {
		t.Errorf("without its shape, the call gave %v", got)
	}

	group := ann.addGroup("Toys", home)
	ann.open(group + "/rules").form("Add").send().shows("From 07:00 until 21:00")
	ann.open(group+"/servers/"+home+"/rules").form("Add").set("kind", "values").set("values.values", "hall").send().shows("hall, if it is given")
	ann.open(group).shows("Rules (1)", "Revision 2")
}
