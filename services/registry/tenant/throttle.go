package tenant

import (
	"context"
	"fmt"
	"math"
	"time"

	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
	"queqiao/services/registry/access"
	"queqiao/services/registry/store"
)

// A limit is a number of attempts in a window. Counts are in PostgreSQL, so replicas share them.
// An attempt is counted before it is judged, so that concurrent ones cannot slip past.
type limit struct {
	name     string
	attempts int32
	window   time.Duration
}

var (
	// Enough for a person who is unsure of their password.
	signInsToAccountFromNetwork = limit{"pair", 10, 15 * time.Minute}
	// Slows the trying of one password on many accounts, yet leaves room for an office.
	signInsFromNetwork = limit{"network", 100, 15 * time.Minute}
	// Slows guessing from many networks.
	signInsToAccount = limit{"account", 50, time.Hour}
	// Enough for a classroom behind one address.
	signUpsFromNetwork = limit{"sign-up", 60, time.Hour}
	// Each invitation can make an account while sign-up is closed. This is enough to fill a tenant at once.
	invitationsToTenant = limit{"invitation", 2 * maxMembers, 24 * time.Hour}
	// Keeps a stolen session from guessing the password.
	passwordChanges = limit{"change", 10, 15 * time.Minute}
)

// familiarFor is how long a network stays familiar to an account after a sign-in.
const familiarFor = 180 * 24 * time.Hour

var tooManyAttempts = &cause.Kind{
	Code: "too_many_attempts", Status: codes.ResourceExhausted,
	EN: "Too many attempts. Try again in %d min.",
	ZH: "尝试次数过多，请 %d 分钟后再试。",
}

func (l limit) key(st *store.Store, subject string) string {
	return st.Fingerprint(l.name + " " + subject)
}

func (s *Service) count(ctx context.Context, l limit, subject string) error {
	row, err := s.store.CountAttempt(ctx, l.key(s.store, subject), l.window.Seconds())
	if err != nil {
		return fmt.Errorf("count an attempt: %w", err)
	}
	if row.Count > l.attempts {
		return tooManyAttempts.New(max(1, int(math.Ceil(time.Until(row.ResetsAt).Minutes()))))
	}
	return nil
}

func pair(ctx context.Context, email string) string { return access.From(ctx).Network + " " + email }

// countSignIn spares a network that the account has used before from the limits that strangers
// elsewhere can use up. So however long they guess, they cannot lock the owner out.
func (s *Service) countSignIn(ctx context.Context, email string) error {
	familiar, err := s.store.IsFamiliarAddress(ctx, signInsToAccountFromNetwork.key(s.store, pair(ctx, email)))
	if err != nil {
		return fmt.Errorf("look up an address: %w", err)
	}
	if familiar {
		return s.count(ctx, signInsToAccountFromNetwork, pair(ctx, email))
	}
	if err := s.count(ctx, signInsFromNetwork, access.From(ctx).Network); err != nil {
		return err
	}
	if err := s.count(ctx, signInsToAccountFromNetwork, pair(ctx, email)); err != nil {
		return err
	}
	return s.count(ctx, signInsToAccount, email)
}

// refundSignIn takes back what countSignIn charged to the shared limits, for a right password.
func refundSignIn(ctx context.Context, tx *store.Store, email string) error {
	familiar, err := tx.IsFamiliarAddress(ctx, signInsToAccountFromNetwork.key(tx, pair(ctx, email)))
	if err != nil || familiar {
		return err
	}
	return tx.RefundAttempts(ctx, []string{signInsFromNetwork.key(tx, access.From(ctx).Network), signInsToAccount.key(tx, email)})
}

// rememberNetwork makes the caller's network familiar to an account, and forgives its failures there.
func rememberNetwork(ctx context.Context, tx *store.Store, email string) error {
	return tx.AddFamiliarAddress(ctx, signInsToAccountFromNetwork.key(tx, pair(ctx, email)), time.Now().Add(familiarFor))
}
