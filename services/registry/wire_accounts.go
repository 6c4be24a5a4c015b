package registry

import (
	"context"
	"errors"
	"strings"
	"time"

	"google.golang.org/grpc"

	"queqiao/pkg/backoff"
	clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/services/registry/access"
	"queqiao/services/registry/alerts"
	"queqiao/services/registry/audit"
	"queqiao/services/registry/history"
	"queqiao/services/registry/meter"
	"queqiao/services/registry/oauth"
	"queqiao/services/registry/tenant"
)

// AccountSettings are the operator's choices for users and their data. Zero values mean the defaults.
type AccountSettings struct {
	// OpenSignUp lets anyone make an account, by password or by OIDC.
	OpenSignUp bool
	// DefaultQuota is given to each new user who is not an admin. Default: no limit.
	DefaultQuota *v1.Quota
	OIDC         tenant.OIDCConfig
	// HistoryRetention is how long calls are kept. Default 30 days.
	HistoryRetention time.Duration
	// AlertAfter is how long an endpoint or server must stay down to raise an alert. Default 2 minutes.
	AlertAfter time.Duration
	// TimeZone is that of endpoints and groups that name none. Default calendar.DefaultZone.
	TimeZone string
	// PreviousSecretKeys open old secrets, which are then sealed again with the current key.
	PreviousSecretKeys [][]byte
}

// wireAccounts makes the gRPC server, behind the access gate and the audit log, and adds
// accounts, grants, history and alerts to it.
func (s *Service) wireAccounts() error {
	if s.cfg.Accounts.HistoryRetention < 0 || s.cfg.Accounts.AlertAfter < 0 {
		return errors.New("the history's retention and the wait before an alert cannot be negative")
	}
	gate, err := access.NewGate(s.store, s.feed, s.cfg.Credentials)
	if err != nil {
		return err
	}
	s.meter = &meter.Meter{Gate: gate, Log: s.cfg.Log}
	auditLog := &audit.Log{Store: s.store}
	s.grpc = s.newServer(grpc.ChainUnaryInterceptor(gate.Unary, auditLog.Unary), grpc.ChainStreamInterceptor(gate.Stream))

	settings, publicURL := s.cfg.Accounts, strings.TrimSuffix(s.cfg.PublicURL, "/")
	var provider *tenant.OIDCProvider
	if settings.OIDC.Issuer != "" {
		if provider, err = tenant.NewOIDCProvider(settings.OIDC, publicURL, oauth.NewHTTPClient(s.cfg.Guard.Transport(true)), s.cfg.Log); err != nil {
			return err
		}
	}
	s.accounts = tenant.New(tenant.Config{
		Store: s.store, Audit: auditLog, PublicURL: publicURL,
		OpenSignUp: settings.OpenSignUp, DefaultQuota: settings.DefaultQuota, OIDC: provider,
	})
	v1.RegisterAccountServiceServer(s.grpc, s.accounts)
	v1.RegisterUserServiceServer(s.grpc, s.accounts)
	v1.RegisterTenantServiceServer(s.grpc, s.accounts)
	s.repeat("delete expired sessions", time.Minute, s.store.DeleteExpiredCredentials)
	s.repeat("trim the audit log", time.Hour, auditLog.Sweep)

	tokens := oauth.NewService(s.store, s.cfg.Guard, publicURL)
	v1.RegisterGrantServiceServer(s.grpc, tokens)
	clusterv1.RegisterTokenServiceServer(s.grpc, tokens)

	s.wireHistory()
	s.wireAlerts()
	s.wireRotation()
	return nil
}

func (s *Service) wireAlerts() {
	s.alerts = alerts.New(s.store, s.cfg.Guard, s.cfg.Accounts.AlertAfter, s.cfg.Log)
	v1.RegisterAlertServiceServer(s.grpc, s.alerts)
	s.loops = append(s.loops, s.alerts.Send)
	s.repeat("look for alerts", s.alerts.ScanInterval(), s.alerts.Scan)
}

// wireRotation repeats its pass, to catch what replicas with the old key wrote before they restarted.
func (s *Service) wireRotation() {
	if len(s.cfg.Accounts.PreviousSecretKeys) == 0 {
		return
	}
	s.repeat("rotate the secret key", 5*time.Minute, func(ctx context.Context) error {
		resealed, err := s.store.Rekey(ctx)
		if err == nil {
			s.cfg.Log.Info("every secret is sealed with the current key", "resealed", resealed)
		}
		return err
	})
}

func (s *Service) wireHistory() {
	calls := history.New(s.store, s.cfg.Bus, s.cfg.Accounts.HistoryRetention)
	v1.RegisterHistoryServiceServer(s.grpc, calls)
	v1.RegisterUsageServiceServer(s.grpc, &history.Usage{History: calls})
	s.loops = append(s.loops, func(ctx context.Context) error { return s.cfg.Bus.ConsumeCallRecords(ctx, calls.Store) })
	s.repeat("trim the call history", 10*time.Minute, calls.Sweep)
}

// repeat adds a loop that does a chore at start-up and then at about each interval.
func (s *Service) repeat(chore string, interval time.Duration, do func(context.Context) error) {
	s.loops = append(s.loops, func(ctx context.Context) error {
		select {
		case <-s.feed.Listening(): // before that, a chore's own failure would pass for an outage
		case <-ctx.Done():
			return nil
		}
		backoff.Policy{Min: interval, Max: interval}.Loop(ctx, do, func(err error) {
			if s.feed.Ready() == nil { // the feed reports an outage itself, once
				s.cfg.Log.Warn("cannot "+chore, "err", err)
			}
		})
		return nil
	})
}
