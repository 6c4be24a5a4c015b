package alerts

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/endpoint"
	"queqiao/services/registry/server"
	"queqiao/services/registry/store"
	"queqiao/services/registry/store/db"
)

const (
	// tokenWarning leaves time to come back from a week away.
	tokenWarning = 7 * 24 * time.Hour
	// giveUpAfter drops alerts that are no longer news, and so bounds the queue of a dead channel.
	giveUpAfter = 24 * time.Hour
	// What is well must stay so for as long as it must be down to raise an alert, but within these bounds.
	// The longer is when a gateway, too, forgets a socket's failures.
	minStable, maxStable = 2 * time.Second, 30 * time.Second
)

// ScanInterval is how often to call Scan: often enough that an alert is at most a quarter late.
func (s *Service) ScanInterval() time.Duration {
	return min(max(s.downAfter/4, 100*time.Millisecond), 10*time.Second)
}

// Scan queues an alert for each incident that has lasted, or has ended. It returns at once while another replica scans.
//
// An incident begins at a failure, and ends only once its subject has stayed well. So one that
// keeps coming up for a moment raises one alert, and no recovery.
func (s *Service) Scan(ctx context.Context) error {
	if dropped, err := s.store.DeleteAlertsBefore(ctx, time.Now().Add(-giveUpAfter)); err != nil {
		return fmt.Errorf("drop old alerts: %w", err)
	} else if dropped > 0 {
		s.log.WarnContext(ctx, "alerts dropped: their channels failed for a day", "count", dropped)
	}
	return s.store.Tx(ctx, func(tx *store.Store) error {
		lock, err := tx.TryLockAlertScan(ctx)
		if err != nil || !lock.Locked {
			return err
		}
		if err := tx.NoteWithdrawals(ctx); err != nil {
			return fmt.Errorf("note withdrawn subscriptions: %w", err)
		}
		found := scan{now: lock.Now, downAfter: s.downAfter, stableAfter: min(max(s.downAfter, minStable), maxStable)}
		if err := found.compare(ctx, tx); err != nil {
			return fmt.Errorf("compare incidents: %w", err)
		}
		return found.store(ctx, tx)
	})
}

// A scan collects what has changed since the last one. An incident that changes is deleted and added again.
type scan struct {
	now                    time.Time // by the database's clock, which replicas share
	downAfter, stableAfter time.Duration

	deletedIDs []string
	added      []db.AddIncidentsParams
	alerts     struct {
		ids, tenantIDs []string
		bodies         [][]byte
	}
}

type subjectKey struct{ id, kind string }

func bySubject(rows []db.AlertSubject) map[subjectKey]db.AlertSubject {
	subjects := make(map[subjectKey]db.AlertSubject, len(rows))
	for _, row := range rows {
		subjects[subjectKey{row.SubjectID, row.Kind}] = row
	}
	return subjects
}

// compare works in memory. When everything fails at once, PostgreSQL's statistics still say
// that nothing does, and the joins that it would choose take quadratic time.
func (n *scan) compare(ctx context.Context, tx *store.Store) error {
	rows, err := tx.TroubledSubjects(ctx, n.now.Add(tokenWarning))
	if err != nil {
		return err
	}
	incidents, err := tx.Incidents(ctx)
	if err != nil {
		return err
	}
	troubled := bySubject(rows)
	continued := make(map[subjectKey]db.Incident, len(incidents))
	calm := map[string][]db.Incident{} // by subject id
	for _, incident := range incidents {
		key := subjectKey{incident.SubjectID, incident.Kind}
		// Another expiry is another token, which gets its own warning.
		if subject, ok := troubled[key]; ok && (incident.Kind != tokenKind || subject.Moment.Equal(incident.Moment)) {
			continued[key] = incident
		} else {
			calm[incident.SubjectID] = append(calm[incident.SubjectID], incident)
		}
	}
	for key, subject := range troubled {
		if err := n.failing(subject, continued[key], troubled[subjectKey{key.id, tokenKind}].Moment); err != nil {
			return err
		}
	}
	if len(calm) == 0 {
		return nil
	}
	if rows, err = tx.AlertSubjects(ctx, slices.Collect(maps.Keys(calm))); err != nil {
		return err
	}
	subjects := bySubject(rows)
	for _, incidents := range calm {
		for _, incident := range incidents {
			subject, watched := subjects[subjectKey{incident.SubjectID, incident.Kind}]
			if !watched || incident.Kind == tokenKind { // deleted, disabled or given a new token, which is no news
				n.deletedIDs = append(n.deletedIDs, incident.ID)
			} else if err := n.calm(subject, incident); err != nil {
				return err
			}
		}
	}
	return nil
}

// failing opens or continues the incident of a subject in trouble. was is the zero value if it has none.
// expiry is nil unless it has a token that expires soon, or has expired.
func (n *scan) failing(s db.AlertSubject, was db.Incident, expiry *time.Time) error {
	next := db.Incident{TenantID: s.TenantID, SubjectID: s.SubjectID, Kind: s.Kind, Moment: *s.Moment}
	if was.ID != "" && was.Moment.Before(next.Moment) {
		next.Moment = was.Moment
	}
	next.Alerted = was.Alerted || s.Kind == tokenKind || n.now.Sub(next.Moment) >= n.downAfter
	if was.ID == "" || next.Alerted != was.Alerted || was.WellSince != nil {
		n.replace(was.ID, next)
	}
	switch {
	case next.Alerted == was.Alerted:
		return nil
	case s.Kind == tokenKind:
		return n.queue(s.TenantID, tokenAlert(s.SubjectID, s.Name, next.Moment))
	}
	why, err := store.Decode[v1.Cause](s.Cause)
	if err != nil {
		return err
	}
	if s.Withdrawn {
		why = server.Withdrawn.New().Cause
	}
	return n.queue(s.TenantID, downAlert(s.Kind, s.SubjectID, s.Name, next.Moment, endpoint.CauseGivenExpiry(why, expiry)))
}

// calm ends the incident of a subject that has stayed well. That of one which is being tried again stays open.
func (n *scan) calm(s db.AlertSubject, incident db.Incident) error {
	stable := func(since *time.Time) bool { return since == nil || n.now.Sub(*since) >= n.stableAfter }
	switch seenWell := incident.WellSince != nil; {
	case s.Well && !seenWell:
		incident.WellSince = &n.now
		n.replace(incident.ID, incident)
	case !s.Well && seenWell:
		incident.WellSince = nil
		n.replace(incident.ID, incident)
	case s.Well && stable(incident.WellSince) && stable(s.ConnectedAt): // a new socket shows a drop between two scans
		n.deletedIDs = append(n.deletedIDs, incident.ID)
		if incident.Alerted {
			return n.queue(s.TenantID, recoveredAlert(s.Kind, s.SubjectID, s.Name, incident.Moment))
		}
	}
	return nil
}

// replace stores incident in place of the one with oldID, which may be empty.
func (n *scan) replace(oldID string, incident db.Incident) {
	if oldID != "" {
		n.deletedIDs = append(n.deletedIDs, oldID)
	}
	incident.ID = store.NewID()
	n.added = append(n.added, db.AddIncidentsParams(incident))
}

func (n *scan) queue(tenantID string, a alert) error {
	body, err := a.encode()
	n.alerts.ids = append(n.alerts.ids, store.NewID())
	n.alerts.tenantIDs = append(n.alerts.tenantIDs, tenantID)
	n.alerts.bodies = append(n.alerts.bodies, body)
	return err
}

func (n *scan) store(ctx context.Context, tx *store.Store) error {
	if len(n.deletedIDs)+len(n.added) == 0 {
		return nil
	}
	if err := tx.DeleteIncidents(ctx, n.deletedIDs); err != nil {
		return fmt.Errorf("close incidents: %w", err)
	}
	if _, err := tx.AddIncidents(ctx, n.added); err != nil {
		return fmt.Errorf("open incidents: %w", err)
	}
	if err := tx.AddAlerts(ctx, n.alerts.ids, n.alerts.tenantIDs, n.alerts.bodies); err != nil {
		return fmt.Errorf("queue alerts: %w", err)
	}
	return nil
}
