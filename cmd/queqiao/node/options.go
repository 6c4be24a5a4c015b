package node

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/netip"
	"net/url"
	"strings"

	"queqiao/cmd/queqiao/datadir"
	"queqiao/internal/privatepg"
	"queqiao/internal/telemetry"
	"queqiao/pkg/bus"
	"queqiao/pkg/calendar"
	v1 "queqiao/pkg/gen/queqiao/v1"
	"queqiao/pkg/netguard"
	"queqiao/services/registry"
	"queqiao/services/registry/access"
	"queqiao/services/registry/secret"
)

// The roles, and the operator, who also holds a credential.
const (
	Gateway    = "gateway"
	Toolrunner = "toolrunner"
	Registry   = "registry"
	API        = "api"
	Operator   = "operator"
)

// CredentialHolders are those who prove themselves to the registry with a token from the operator.
var CredentialHolders = []string{Gateway, Toolrunner, API, Operator}

// maxStreamReplicas is NATS's own limit.
const maxStreamReplicas = 5

// Options are the flags of every command, which describe them. Each command uses some.
type Options struct {
	Stdout, Stderr io.Writer
	// LookupEnv gives the variables that a config file may name.
	LookupEnv func(string) (string, bool)

	ConfigFile    string
	Demo          bool
	DataDir       string
	AddressesFile string

	Listen, GRPCListen, NATSListen, MetricsListen string
	PublicURL                                     string
	GRPCCert                                      KeyPair

	NATSURL, NATSCA string
	NATSCert        KeyPair
	StreamReplicas  int

	DatabaseURL                    string
	PostgresBinDir, PostgresMirror string
	SecretKey                      string
	PreviousSecretKeys             []string

	// Accepted are the credentials that a registry takes, by holder.
	Accepted map[string]*[]string
	// Credential is a role's own, for the registry at the address Registry.
	Credential, Registry, RegistryCA string
	// RegistryTLS is "true", "false", or empty to decide by the address.
	RegistryTLS string

	Pool          string
	FoldersDir    string
	MaxChildren   int
	AllowedRanges []string
	OutletOrigins []string
	Accounts      registry.AccountSettings
	DefaultQuota  v1.Quota

	OTLPEndpoint string
	TraceRatio   float64
	LogFormat    string
	LogLevel     slog.Level
}

// NewLog returns the log that the options ask for.
func (o *Options) NewLog() *slog.Logger {
	return telemetry.NewLog(o.Stderr, o.LogLevel, o.jsonLog())
}

func (o *Options) jsonLog() bool { return o.LogFormat == "json" }

// PrivateDatabase describes the PostgreSQL in the data directory.
func (o *Options) PrivateDatabase(log *slog.Logger) privatepg.Config {
	return privatepg.Config{
		Dir: datadir.Dir(o.DataDir).Postgres(), BinDir: o.PostgresBinDir, Mirror: o.PostgresMirror,
		Throwaway: o.Demo, Log: log,
	}
}

// check finds the mistakes that can be seen before anything starts. It also tidies PublicURL.
func (o *Options) check() error {
	if o.LogFormat != "text" && !o.jsonLog() {
		return fmt.Errorf(tr("--log-format must be text or json, not %q", "--log-format 只能是 text 或 json，不能是 %q"), o.LogFormat)
	}
	if o.StreamReplicas < 1 || o.StreamReplicas > maxStreamReplicas {
		return fmt.Errorf(tr("--stream-replicas must be from 1 to %d", "--stream-replicas 须在 1 到 %d 之间"), maxStreamReplicas)
	}
	if o.Pool != "" && !bus.ValidToken(o.Pool) {
		return errors.New(tr("--pool must be 1 to 64 letters, digits, hyphens or underscores", "--pool 须为 1 到 64 个字母、数字、连字符或下划线"))
	}
	if o.Pool != "" && o.MaxChildren < 1 {
		return errors.New(tr("--max-children must be at least 1", "--max-children 至少为 1"))
	}
	if min(o.DefaultQuota.GetMaxEndpoints(), o.DefaultQuota.GetMaxServers(), o.DefaultQuota.GetCallsPerMinute()) < 0 {
		return errors.New(tr("a default quota cannot be negative; 0 is no limit", "默认配额不能为负数，0 表示不限"))
	}
	if min(o.Accounts.HistoryRetention, o.Accounts.AlertAfter) < 0 {
		return errors.New(tr("--history-retention and --alert-after cannot be negative", "--history-retention 和 --alert-after 不能为负数"))
	}
	if calendar.Zone(o.Accounts.TimeZone) == nil {
		return fmt.Errorf(tr("--time-zone must be a name such as Asia/Shanghai, not %q", "--time-zone 须为 Asia/Shanghai 这样的时区名，不能是 %q"), o.Accounts.TimeZone)
	}
	if err := o.credentials(nil).Check(); err != nil {
		return err
	}
	if o.PublicURL != "" {
		o.PublicURL = strings.TrimRight(o.PublicURL, "/")
		u, err := url.Parse(o.PublicURL)
		if err != nil || u.Host == "" || (o.PublicURL != "http://"+u.Host && o.PublicURL != "https://"+u.Host) {
			return errors.New(tr("--public-url must be a scheme and a host with no path, such as https://queqiao.example.com",
				"--public-url 只能包含协议和主机，不能带路径，如 https://queqiao.example.com"))
		}
	}
	return nil
}

// credentials returns what a registry accepts: each holder's entry in own, if any, and then those from the flags.
func (o *Options) credentials(own map[string]string) access.Credentials {
	of := func(holder string) (tokens []string) {
		if token, ok := own[holder]; ok {
			tokens = append(tokens, token)
		}
		if flag := o.Accepted[holder]; flag != nil {
			tokens = append(tokens, *flag...)
		}
		return tokens
	}
	return access.Credentials{Gateway: of(Gateway), Toolrunner: of(Toolrunner), API: of(API), Operator: of(Operator)}
}

func parseGuard(ranges []string) (netguard.Guard, error) {
	var guard netguard.Guard
	for _, text := range ranges {
		prefix, err := netip.ParsePrefix(strings.TrimSpace(text))
		if err != nil {
			return guard, fmt.Errorf(tr("--allow-range %q is not a range such as 192.168.1.0/24", "--allow-range %q 不是 192.168.1.0/24 这样的网段"), text)
		}
		guard.Allowed = append(guard.Allowed, prefix)
	}
	return guard, nil
}

// decodeKeys returns the current secret key, followed by the previous ones.
func (o *Options) decodeKeys() ([][]byte, error) {
	advice := tr("make one with `openssl rand -base64 32`, and keep it: the database is of no use without it",
		"可用 `openssl rand -base64 32` 生成，并请妥善保管：没有它，数据库将无法使用")
	if o.SecretKey == "" {
		return nil, errors.New(tr("--secret-key is required with --database-url; ", "使用 --database-url 时必须提供 --secret-key；") + advice)
	}
	var keys [][]byte
	for _, text := range append([]string{o.SecretKey}, o.PreviousSecretKeys...) {
		key, err := base64.StdEncoding.DecodeString(strings.TrimSpace(text))
		if err != nil || len(key) != secret.KeyBytes {
			return nil, fmt.Errorf(tr("a secret key must be %d bytes in base64; %s", "加密密钥须为 %d 字节的 base64 编码；%s"), secret.KeyBytes, advice)
		}
		keys = append(keys, key)
	}
	return keys, nil
}
