package alerts

import (
	"context"
	"fmt"
	"time"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/server"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

const (
	// tokenWarning leaves time to come back from a week away.
	tokenWarning = 7 * 24 * time.Hour
	// giveUpAfter drops alerts that are no longer news, and so bounds the queue of a dead webhook.
	giveUpAfter = 24 * time.Hour
)

// ScanInterval is how often to call Scan: often enough that an alert is at most a quarter late.
func (s *Service) ScanInterval() time.Duration {
	return min(max(s.downAfter/4, 100*time.Millisecond), 10*time.Second)
}

// Scan queues an alert for each incident that has begun or ended. It returns at once while another replica scans.
func (s *Service) Scan(ctx context.Context) error {
	if dropped, err := s.store.DeleteAlertsBefore(ctx, time.Now().Add(-giveUpAfter)); err != nil {
		return fmt.Errorf("drop old alerts: %w", err)
	} else if dropped > 0 {
		s.log.WarnContext(ctx, "alerts dropped: their webhooks failed for a day", "count", dropped)
	}
	return s.store.Tx(ctx, func(tx *store.Store) error {
		if mine, err := tx.TryLockAlertScan(ctx); err != nil || !mine {
			return err
		}
		if err := tx.NoteWithdrawals(ctx); err != nil {
			return fmt.Errorf("note withdrawn subscriptions: %w", err)
		}
		var found news
		if err := found.gather(ctx, tx, s.downAfter); err != nil {
			return fmt.Errorf("compare incidents: %w", err)
		}
		return found.store(ctx, tx)
	})
}

// news is what has changed since the last scan.
type news struct {
	endedIDs []string
	begun    []db.AddIncidentsParams
	alerts   []db.AddAlertsParams
}

type subjectKey struct{ id, kind string }

func bySubject(rows []db.AlertSubject) map[subjectKey]db.AlertSubject {
	subjects := make(map[subjectKey]db.AlertSubject, len(rows))
	for _, row := range rows {
		subjects[subjectKey{row.SubjectID, row.Kind}] = row
	}
	return subjects
}

// gather compares in memory. When everything fails at once, PostgreSQL's statistics still say
// that nothing does, and the joins that it would choose take quadratic time.
func (n *news) gather(ctx context.Context, tx *store.Store, downAfter time.Duration) error {
	rows, err := tx.TroubledSubjects(ctx, tokenWarning.Seconds(), downAfter.Seconds())
	if err != nil {
		return err
	}
	incidents, err := tx.Incidents(ctx)
	if err != nil {
		return err
	}
	untold := bySubject(rows)
	var calmed []db.Incident
	for _, incident := range incidents {
		key := subjectKey{incident.SubjectID, incident.Kind}
		// Another expiry is another token, which gets its own warning.
		if subject, troubled := untold[key]; troubled && (incident.Kind != tokenKind || subject.Moment.Equal(incident.Moment)) {
			delete(untold, key)
		} else {
			calmed = append(calmed, incident)
		}
	}
	if err := n.end(ctx, tx, calmed); err != nil {
		return err
	}
	for _, subject := range untold {
		if err := n.begin(subject); err != nil {
			return err
		}
	}
	return nil
}

func (n *news) begin(s db.AlertSubject) error {
	n.begun = append(n.begun, db.AddIncidentsParams{ID: store.NewID(), TenantID: s.TenantID, SubjectID: s.SubjectID, Kind: s.Kind, Moment: *s.Moment})
	if s.Kind == tokenKind {
		return n.queue(s.TenantID, tokenAlert(s.SubjectID, s.Name, *s.Moment))
	}
	why, err := store.Decode[v1.Cause](s.Cause)
	if err != nil {
		return err
	}
	if s.Withdrawn {
		why = server.Withdrawn.New().Cause
	}
	return n.queue(s.TenantID, downAlert(s.Kind, s.SubjectID, s.Name, *s.Moment, why))
}

// end closes the incidents of what has recovered and, with no alert, of what was deleted,
// disabled or given a new token. Those of what is being tried again stay open.
func (n *news) end(ctx context.Context, tx *store.Store, incidents []db.Incident) error {
	if len(incidents) == 0 {
		return nil
	}
	ids := make([]string, len(incidents))
	for i, incident := range incidents {
		ids[i] = incident.SubjectID
	}
	rows, err := tx.AlertSubjects(ctx, ids)
	if err != nil {
		return err
	}
	subjects := bySubject(rows)
	for _, incident := range incidents {
		s, watched := subjects[subjectKey{incident.SubjectID, incident.Kind}]
		if s.Well || !watched || incident.Kind == tokenKind {
			n.endedIDs = append(n.endedIDs, incident.ID)
		}
		if s.Well {
			if err := n.queue(s.TenantID, recoveredAlert(s.Kind, s.SubjectID, s.Name, incident.Moment)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (n *news) queue(tenantID string, m message) error {
	body, err := m.encode()
	n.alerts = append(n.alerts, db.AddAlertsParams{ID: store.NewID(), TenantID: tenantID, Body: body})
	return err
}

func (n *news) store(ctx context.Context, tx *store.Store) error {
	if len(n.endedIDs)+len(n.begun) == 0 {
		return nil
	}
	if err := tx.DeleteIncidents(ctx, n.endedIDs); err != nil {
		return fmt.Errorf("close incidents: %w", err)
	}
	if _, err := tx.AddIncidents(ctx, n.begun); err != nil {
		return fmt.Errorf("open incidents: %w", err)
	}
	if _, err := tx.AddAlerts(ctx, n.alerts); err != nil {
		return fmt.Errorf("queue alerts: %w", err)
	}
	return nil
}
