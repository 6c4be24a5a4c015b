package datadir

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"queqiao/internal/privatepg"
	"queqiao/pkg/cause"
	"queqiao/services/registry/secret"
)

const secretsDir = "secrets"

// KeyFile holds the secret keys in base64, one a line: the current one, then earlier ones.
func (d Dir) KeyFile() string { return d.path(secretsDir, "secret-key") }

// SecretKeys returns the lines of KeyFile, and none if there is no such file.
func (d Dir) SecretKeys() ([]string, error) {
	text, err := os.ReadFile(d.KeyFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return strings.Fields(string(text)), err
}

// SetSecretKeys replaces KeyFile.
func (d Dir) SetSecretKeys(keys []string) error {
	return writePrivate(d.KeyFile(), []byte(strings.Join(keys, "\n")+"\n"))
}

// EnsureSecretKeys generates a key for a directory that has no database yet. For one that has,
// a new key could only be wrong.
func (d Dir) EnsureSecretKeys() ([]string, error) {
	keys, err := d.SecretKeys()
	if err != nil || len(keys) > 0 {
		return keys, err
	}
	if privatepg.Exists(d.Postgres()) {
		return nil, fmt.Errorf(cause.Translate("the database has no secret key in %s: put that file back, or set --secret-key",
			"找不到数据库的加密密钥 %s：请放回该文件，或设置 --secret-key"), d.KeyFile())
	}
	keys = []string{newKey()}
	return keys, d.SetSecretKeys(keys)
}

// RotateSecretKey puts a new key before the present ones.
func (d Dir) RotateSecretKey() error {
	if err := d.RequireOwner(); err != nil {
		return err
	}
	keys, err := d.SecretKeys()
	if err != nil {
		return err
	}
	if len(keys) == 0 {
		return fmt.Errorf(cause.Translate("there is no generated key in %s; to rotate a key of your own, use --secret-key and --previous-secret-key",
			"%s 中没有自动生成的密钥；要更换你自己的密钥，请用 --secret-key 和 --previous-secret-key"), d)
	}
	return d.SetSecretKeys(append([]string{newKey()}, keys...))
}

// RetireKeysUnless sets KeyFile aside if it does not start with the key that the database has
// been opened with, so that a backup never carries a key that cannot open it.
func (d Dir) RetireKeysUnless(inUse string) error {
	keys, err := d.SecretKeys()
	if err != nil || len(keys) == 0 || keys[0] == inUse {
		return err
	}
	return os.Rename(d.KeyFile(), d.KeyFile()+".retired")
}

func newKey() string {
	key := make([]byte, secret.KeyBytes)
	rand.Read(key)
	return base64.StdEncoding.EncodeToString(key)
}
