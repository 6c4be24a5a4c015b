package tenant

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"golang.org/x/crypto/argon2"
	"golang.org/x/text/unicode/norm"
	"google.golang.org/grpc/codes"

	"queqiao/pkg/cause"
)

const (
	minPasswordRunes = 8
	// maxPasswordBytes is far above any passphrase, and keeps hashing time independent of the input.
	maxPasswordBytes = 1024
	// maxRunningHashes bounds the memory and cores that a flood of sign-ins takes from calls.
	maxRunningHashes = 2
	// maxPendingHashes is a couple of seconds of work. Past it, refusing is kinder than queueing.
	maxPendingHashes = 64

	saltBytes = 16
	hashBytes = 32
	// The PHC string format, which other programs read too.
	hashPrefixFormat = "$argon2id$v=19$m=%d,t=%d,p=%d"
)

type hashCost struct {
	memoryKiB, passes uint32
	lanes             uint8
}

// currentHashCost is OWASP's recommendation for small machines. Each hash records its own.
var currentHashCost = hashCost{memoryKiB: 19 << 10, passes: 2, lanes: 1}

var (
	badPasswordLength = &cause.Kind{
		Code: "password_length", Status: codes.InvalidArgument,
		EN: "A password needs at least %d characters, and at most %d bytes.",
		ZH: "密码至少需要 %d 个字符，且不能超过 %d 字节。",
	}
	signInBusy = &cause.Kind{
		Code: "sign_in_busy", Status: codes.ResourceExhausted,
		EN: "Too many people are signing in. Try again in a moment.",
		ZH: "当前登录的人太多，请稍后重试。",
	}
)

// A passwordHasher bounds the hashes that are computed at once.
type passwordHasher struct {
	running chan struct{}
	pending atomic.Int32
}

// newPasswordHasher returns a passwordHasher. A process needs one.
func newPasswordHasher() *passwordHasher {
	return &passwordHasher{running: make(chan struct{}, maxRunningHashes)}
}

// Hash returns the text to store for a new password, which came in the named request field.
func (h *passwordHasher) Hash(ctx context.Context, field, password string) (string, error) {
	if len(password) > maxPasswordBytes || utf8.RuneCountInString(password) < minPasswordRunes {
		return "", badPasswordLength.New(minPasswordRunes, maxPasswordBytes).On(field)
	}
	salt := make([]byte, saltBytes)
	rand.Read(salt)
	key, err := h.derive(ctx, password, salt, currentHashCost)
	if err != nil {
		return "", err
	}
	encode := base64.RawStdEncoding.EncodeToString
	return fmt.Sprintf(hashPrefixFormat+"$%s$%s", currentHashCost.memoryKiB, currentHashCost.passes, currentHashCost.lanes, encode(salt), encode(key)), nil
}

// Matches reports whether password is the one that hash was made from. An empty hash matches
// nothing but takes as long, so that timing does not tell which accounts exist.
func (h *passwordHasher) Matches(ctx context.Context, hash, password string) (bool, error) {
	if len(password) > maxPasswordBytes {
		return false, nil
	}
	if hash == "" {
		_, err := h.derive(ctx, password, make([]byte, saltBytes), currentHashCost)
		return false, err
	}
	c, salt, want, err := parseHash(hash)
	if err != nil {
		return false, fmt.Errorf("read a stored password hash: %w", err)
	}
	got, err := h.derive(ctx, password, salt, c)
	return err == nil && subtle.ConstantTimeCompare(got, want) == 1, err
}

func parseHash(hash string) (c hashCost, salt, key []byte, err error) {
	parts := strings.Split(hash, "$")
	if len(parts) != 6 {
		return c, nil, nil, errors.New("not a PHC string")
	}
	_, costErr := fmt.Sscanf(hash, hashPrefixFormat, &c.memoryKiB, &c.passes, &c.lanes)
	salt, saltErr := base64.RawStdEncoding.DecodeString(parts[4])
	key, keyErr := base64.RawStdEncoding.DecodeString(parts[5])
	return c, salt, key, errors.Join(costErr, saltErr, keyErr)
}

func (h *passwordHasher) derive(ctx context.Context, password string, salt []byte, c hashCost) ([]byte, error) {
	defer h.pending.Add(-1)
	if h.pending.Add(1) > maxPendingHashes {
		return nil, signInBusy.New()
	}
	select {
	case h.running <- struct{}{}:
		defer func() { <-h.running }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	// NFKC lets a password typed with a full-width input method match the same one typed without.
	return argon2.IDKey(norm.NFKC.Bytes([]byte(password)), salt, c.passes, c.memoryKiB, c.lanes, hashBytes), nil
}
