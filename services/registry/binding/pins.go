package binding

import (
	"context"
	"maps"

	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/toolset"
	"queqiao/services/registry/resource"
	"queqiao/services/registry/server/tools"
	"queqiao/services/registry/store"
)

var pinsDiffer = &cause.Kind{
	Code: "pins_differ", Status: codes.FailedPrecondition,
	EN: "An endpoint pins %q of %q to another value, perhaps to keep its agent's data apart. Leave that endpoint out, or choose to replace pinned arguments.",
	ZH: "有接入点已将工具 %[2]q 的参数 %[1]q 固定为其他值，可能是为了区分各智能体的数据。请不要选择该接入点，或选择替换固定参数。",
}

// checkPins refuses a pin that next adds or changes and that its argument's schema does not allow.
// Others get advice in the preview: a server that changes a schema must not block every edit.
func checkPins(ctx context.Context, tx *store.Store, serverID string, was, next *v1.Binding) error {
	changed, forAll := map[string]map[string]string{}, changedPins(was.GetPin(), next.GetPin())
	for tool, shape := range next.GetShapes() {
		if pins := changedPins(was.GetShapes()[tool].GetPinned(), shape.GetPinned()); len(pins) > 0 {
			changed[tool] = pins
		}
	}
	if len(changed)+len(forAll) == 0 {
		return nil
	}
	listed, err := tools.Of(ctx, tx, serverID)
	if err != nil {
		return err
	}
	for _, tool := range listed {
		if misfits := toolset.MisfitPins(tool, changed[tool.GetName()]); len(misfits) > 0 {
			return misfits[0]
		}
		if len(next.GetShapes()[tool.GetName()].GetPinned()) > 0 { // which may be there because the binding's pin does not fit
			continue
		}
		if misfits := toolset.MisfitPins(tool, forAll); len(misfits) > 0 {
			return misfits[0].On("pin")
		}
	}
	return nil
}

func changedPins(was, next map[string]string) map[string]string {
	pins := maps.Clone(next)
	maps.DeleteFunc(pins, func(argument, value string) bool { return was[argument] == value })
	return pins
}

// keepsPins fails if giving next to the endpoints would change or drop a pin that one of them has.
func keepsPins(ctx context.Context, tx *store.Store, next *v1.Binding, endpointIDs []string) error {
	rows, err := tx.LockPinnedBindings(ctx, next.GetServerId(), endpointIDs)
	if err != nil {
		return err
	}
	for _, row := range rows {
		stored, err := resource.Open[v1.Binding](tx.Box, row.ID, row.SealedSettings)
		if err != nil {
			return err
		}
		for argument, value := range stored.GetPin() {
			if next.GetPin()[argument] != value {
				return pinsDiffer.New(argument, "*").On("replace_pins")
			}
		}
		for tool, shape := range stored.GetShapes() {
			for argument, value := range shape.GetPinned() {
				if next.GetShapes()[tool].GetPinned()[argument] != value {
					return pinsDiffer.New(argument, tool).On("replace_pins")
				}
			}
		}
	}
	return nil
}
