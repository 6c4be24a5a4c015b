// Package datadir is the layout of the directory in which `serve` keeps its state.
package datadir

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"queqiao/pkg/cause"
)

// ErrInUse means that another process holds the directory.
var ErrInUse = errors.New(cause.Translate("another queqiao is using the data directory", "另一个 queqiao 正在使用数据目录"))

// A Dir is the path of a data directory.
type Dir string

func (d Dir) path(names ...string) string {
	return filepath.Join(append([]string{string(d)}, names...)...)
}

// Postgres is the directory of the private database.
func (d Dir) Postgres() string { return d.path("postgres") }

// NATS is the directory of the embedded NATS.
func (d Dir) NATS() string { return d.path("nats") }

// Folders is the directory of the folders that endpoints have for their servers.
func (d Dir) Folders() string { return d.path("folders") }

// AddressesFile holds the Addresses of a running `serve`.
func (d Dir) AddressesFile() string { return d.path("addresses.json") }

// NATSContext is a file for the --context flag of the nats CLI.
func (d Dir) NATSContext() string { return d.path("nats.json") }

// Lock creates the directory if need be, and holds it until unlock is called or the process ends.
func (d Dir) Lock() (unlock func(), err error) {
	if err := os.MkdirAll(d.path(secretsDir), 0o700); err != nil {
		return nil, fmt.Errorf(cause.Translate("create the data directory: %w; choose another with --data-dir", "无法创建数据目录：%w；请用 --data-dir 换一个目录"), err)
	}
	lock := flock.New(d.path("lock"))
	held, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock the data directory: %w", err)
	}
	if !held {
		return nil, fmt.Errorf(cause.Translate("%w %s; stop it, or choose another with --data-dir", "%w %s；请先停止它，或用 --data-dir 换一个目录"), ErrInUse, d)
	}
	return func() { _ = lock.Unlock() }, nil
}

// ExistingSecret returns the named credential, or an error that is fs.ErrNotExist.
func (d Dir) ExistingSecret(name string) (string, error) {
	text, err := os.ReadFile(d.path(secretsDir, name))
	secret := strings.TrimSpace(string(text))
	if err == nil && secret == "" {
		err = fmt.Errorf("%s is empty: %w", d.path(secretsDir, name), fs.ErrNotExist)
	}
	return secret, err
}

// Secret returns the named credential, which is generated on first use.
func (d Dir) Secret(name string) (string, error) {
	if secret, err := d.ExistingSecret(name); !errors.Is(err, fs.ErrNotExist) {
		return secret, err
	}
	secret := rand.Text()
	return secret, writePrivate(d.path(secretsDir, name), []byte(secret+"\n"))
}

// Addresses tell where a process listens. The URLs hold credentials.
type Addresses struct {
	HTTP    string `json:"http"`
	GRPC    string `json:"grpc,omitempty"`
	Metrics string `json:"metrics,omitempty"`
	// NATSURL and DatabaseURL are set only for the servers that `serve` itself runs.
	NATSURL     string `json:"nats_url,omitempty"`
	DatabaseURL string `json:"database_url,omitempty"`
}

// Addresses returns those of the `serve` that holds the directory, once it is ready.
func (d Dir) Addresses() (Addresses, error) {
	var addresses Addresses
	text, err := os.ReadFile(d.AddressesFile())
	if err != nil {
		return addresses, err
	}
	return addresses, json.Unmarshal(text, &addresses)
}

// WriteJSON saves value in a file that only its owner can read.
func WriteJSON(path string, value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return writePrivate(path, append(text, '\n'))
}

// writePrivate replaces a file in one step, so that neither a reader nor a crash sees half of it.
func writePrivate(path string, data []byte) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".new-*")
	if err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return os.Rename(file.Name(), path)
}
