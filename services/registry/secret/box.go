// Package secret encrypts the values that the registry stores.
package secret

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"errors"
	"fmt"
)

const (
	// KeyBytes is the length of a secret key.
	KeyBytes = 32
	// keyIDBytes tells apart the few keys that are in use at one time.
	keyIDBytes = 4
)

// ErrUnknownKey means that a value was sealed with a key that the box does not hold.
var ErrUnknownKey = errors.New("sealed with another secret key")

// An UnreadableError is a failure to open one row's secret. It says nothing of other rows.
type UnreadableError struct {
	RowID string
	why   error
}

func (e *UnreadableError) Error() string {
	return fmt.Sprintf("open a secret of %s: %v", e.RowID, e.why)
}

func (e *UnreadableError) Unwrap() error { return e.why }

// IsUnreadable reports whether err holds an UnreadableError.
func IsUnreadable(err error) bool {
	_, is := errors.AsType[*UnreadableError](err)
	return is
}

// A Box seals values with AES-256-GCM. A sealed value starts with the id of its key, and
// opens only for the row that it was sealed for, so it cannot be moved to another tenant's.
type Box struct {
	keys []key // the first seals; all open
}

type key struct {
	id   []byte
	aead cipher.AEAD
}

// NewBox returns a box that seals with current, and also opens what previous keys sealed.
func NewBox(current []byte, previous ...[]byte) (*Box, error) {
	box := &Box{}
	for _, raw := range append([][]byte{current}, previous...) {
		if len(raw) != KeyBytes {
			return nil, fmt.Errorf("a secret key must have %d bytes, not %d", KeyBytes, len(raw))
		}
		block, err := aes.NewCipher(raw)
		if err != nil {
			return nil, fmt.Errorf("load a secret key: %w", err)
		}
		aead, err := cipher.NewGCMWithRandomNonce(block)
		if err != nil {
			return nil, fmt.Errorf("load a secret key: %w", err)
		}
		digest := sha256.Sum256(append([]byte("queqiao key id "), raw...))
		box.keys = append(box.keys, key{id: digest[:keyIDBytes], aead: aead})
	}
	return box, nil
}

// KeyID is the prefix of whatever Seal returns. A value without it awaits Reseal.
func (b *Box) KeyID() []byte { return bytes.Clone(b.keys[0].id) }

// Seal encrypts plain for the row with the given id. Nothing is sealed as nil, which is stored as NULL.
func (b *Box) Seal(rowID string, plain []byte) []byte {
	if len(plain) == 0 {
		return nil
	}
	return b.keys[0].aead.Seal(b.KeyID(), nil, plain, []byte(rowID))
}

// Open decrypts what Seal returned for the same row.
func (b *Box) Open(rowID string, sealed []byte) ([]byte, error) {
	if len(sealed) == 0 {
		return nil, nil
	}
	for _, k := range b.keys {
		if body, ok := bytes.CutPrefix(sealed, k.id); ok {
			plain, err := k.aead.Open(nil, nil, body, []byte(rowID))
			if err != nil {
				return nil, &UnreadableError{rowID, err}
			}
			return plain, nil
		}
	}
	return nil, &UnreadableError{rowID, ErrUnknownKey}
}

// Reseal returns the same value sealed with the current key.
func (b *Box) Reseal(rowID string, sealed []byte) ([]byte, error) {
	plain, err := b.Open(rowID, sealed)
	return b.Seal(rowID, plain), err
}
