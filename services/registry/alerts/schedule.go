package alerts

import (
	"context"
	"fmt"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/store"
)

const scheduleType = "schedule.failed"

// ScheduleFailed queues an alert about a scheduled call that did not succeed, or may not have.
func ScheduleFailed(ctx context.Context, tx *store.Store, tenantID, scheduleID, endpointName, tool string, why *v1.Cause) error {
	body, err := alert{
		Type:   scheduleType,
		Text:   fmt.Sprintf("Endpoint %q had a problem with its scheduled call of %s. %s", endpointName, tool, why.GetMessage()),
		TextZH: fmt.Sprintf("接入点“%s”定时调用 %s 时出了问题。%s", endpointName, tool, why.GetMessageZh()),
		Data:   subject{ID: scheduleID, Name: endpointName, Cause: why.GetCode()},
	}.encode()
	if err != nil {
		return err
	}
	return tx.AddAlerts(ctx, []string{store.NewID()}, []string{tenantID}, [][]byte{body})
}
