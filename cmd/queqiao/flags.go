package main

import (
	"log/slog"
	"time"

	"github.com/spf13/pflag"

	"queqiao/cmd/queqiao/cli"
	"queqiao/cmd/queqiao/node"
	"queqiao/pkg/bus"
	"queqiao/pkg/calendar"
	"queqiao/services/toolrunner"
)

// A flagGroup adds flags that go together. Each command lists the groups that it uses.
type flagGroup func(*pflag.FlagSet, *node.Options)

func configFlag(f *pflag.FlagSet, o *node.Options) {
	f.StringVarP(&o.ConfigFile, "config", "c", "", "config `file` of mcp_pipe, xiaozhi-client or an MCP client; edits apply while running")
}

func demoFlag(f *pflag.FlagSet, o *node.Options) {
	f.BoolVar(&o.Demo, "demo", false, "add simulated Xiaozhi agents and sample servers, in a throw-away data directory")
}

func dataDirFlag(f *pflag.FlagSet, o *node.Options) {
	f.StringVar(&o.DataDir, "data-dir", cli.DefaultDataDir(), "`directory` of the private database and generated secrets")
}

func siteFlags(f *pflag.FlagSet, o *node.Options) {
	f.StringVar(&o.Listen, "listen", "127.0.0.1:8080", "`address` of the console, /api/v1, /healthz and /readyz")
	publicURLFlag(f, o)
}

func publicURLFlag(f *pflag.FlagSet, o *node.Options) {
	f.StringVar(&o.PublicURL, "public-url", "", "`URL` at which browsers reach the console, such as https://queqiao.example.com")
}

func healthFlag(f *pflag.FlagSet, o *node.Options) {
	f.StringVar(&o.Listen, "listen", "127.0.0.1:0", "`address` of /healthz and /readyz")
}

func addressesFlag(f *pflag.FlagSet, o *node.Options) {
	f.StringVar(&o.AddressesFile, "addresses-file", "", "`file` to write the listening addresses to, as JSON")
}

func grpcFlags(f *pflag.FlagSet, o *node.Options) {
	f.StringVar(&o.GRPCListen, "grpc-listen", "127.0.0.1:9090", "`address` of the gRPC API")
	f.StringVar(&o.GRPCCert.Cert, "grpc-tls-cert", "", "PEM certificate `file`; turns on TLS for gRPC")
	f.StringVar(&o.GRPCCert.Key, "grpc-tls-key", "", "PEM key `file` of --grpc-tls-cert")
}

func embeddedNATSFlag(f *pflag.FlagSet, o *node.Options) {
	f.StringVar(&o.NATSListen, "nats-listen", "127.0.0.1:4222", "`address` of the embedded NATS; unused with --nats-url")
}

func databaseFlags(f *pflag.FlagSet, o *node.Options) {
	databaseURLFlag(f, o)
	f.StringVar(&o.SecretKey, "secret-key", "", "`key` that encrypts stored secrets: 32 bytes in base64 (generated for a private database)")
	f.StringSliceVar(&o.PreviousSecretKeys, "previous-secret-key", nil, "earlier `key`, whose secrets are encrypted again; repeatable")
}

func databaseURLFlag(f *pflag.FlagSet, o *node.Options) {
	f.StringVar(&o.DatabaseURL, "database-url", "", "PostgreSQL `URL`, with any TLS settings; without it serve uses a private database")
}

func privateDatabaseFlags(f *pflag.FlagSet, o *node.Options) {
	f.StringVar(&o.PostgresBinDir, "postgres-bin-dir", "", "`directory` of PostgreSQL's programs (default: searched for, or else downloaded)")
	f.StringVar(&o.PostgresMirror, "postgres-mirror", "", "`URL` of a mirror to download PostgreSQL from")
}

func outletFlag(f *pflag.FlagSet, o *node.Options) {
	f.StringSliceVar(&o.OutletOrigins, "outlet-origin", nil, "browser `origin` that may use MCP outlets; repeatable")
}

func toolrunnerFlags(f *pflag.FlagSet, o *node.Options) {
	f.StringVar(&o.Pool, "pool", bus.DefaultPool, "`name` of the pool whose servers this process runs")
	f.IntVar(&o.MaxChildren, "max-children", toolrunner.DefaultMaxChildren, "`number` of processes to keep for single endpoints; the longest unused makes way")
}

func foldersFlag(f *pflag.FlagSet, o *node.Options) {
	f.StringVar(&o.FoldersDir, "folders-dir", "", "lasting `directory` for ${endpoint.dir}; toolrunners may share one (default: folders in --data-dir, if the command has one)")
}

func accountFlags(f *pflag.FlagSet, o *node.Options) {
	a := &o.Accounts
	f.BoolVar(&a.OpenSignUp, "open-sign-up", false, "let anyone create an account")
	f.Int32Var(&o.DefaultQuota.MaxEndpoints, "default-max-endpoints", 100, "endpoint quota of a new user; 0 is no limit")
	f.Int32Var(&o.DefaultQuota.MaxServers, "default-max-servers", 100, "server quota of a new user; 0 is no limit")
	f.Int32Var(&o.DefaultQuota.CallsPerMinute, "default-calls-per-minute", 6000, "call quota of a new user; 0 is no limit")
	f.StringVar(&a.OIDC.Issuer, "oidc-issuer", "", "issuer `URL` of an OIDC provider to sign in with")
	f.StringVar(&a.OIDC.ClientID, "oidc-client-id", "", "client `id` at the OIDC provider")
	f.StringVar(&a.OIDC.ClientSecret, "oidc-client-secret", "", "client `secret` at the OIDC provider")
	f.StringVar(&a.OIDC.Name, "oidc-name", "", "the provider's `name` on the sign-in page")
	f.StringVar(&a.OIDC.AdminClaim, "oidc-admin-claim", "realm_access.roles", "`path` of the claim that lists a user's roles")
	f.StringVar(&a.OIDC.AdminRole, "oidc-admin-role", "queqiao-admin", "`role` that makes a user an admin")
	f.StringSliceVar(&a.OIDC.Scopes, "oidc-scopes", nil, "`scopes` to ask for besides openid, email and profile")
	f.StringVar(&a.TimeZone, "time-zone", "", "`zone` of endpoints that name none (default: for serve the machine's, unless that is UTC; else "+calendar.DefaultZone+")")
	f.DurationVar(&a.HistoryRetention, "history-retention", 30*24*time.Hour, "how long call records are kept")
	f.DurationVar(&a.AlertAfter, "alert-after", 2*time.Minute, "how long an endpoint or server is down before an alert")
}

func acceptedCredentialFlags(f *pflag.FlagSet, o *node.Options) {
	o.Accepted = map[string]*[]string{}
	for _, holder := range node.CredentialHolders {
		o.Accepted[holder] = f.StringSlice(holder+"-credential", nil, "`token` to accept as the "+holder+"'s; repeatable")
	}
}

func registryClientFlags(role string) flagGroup {
	return func(f *pflag.FlagSet, o *node.Options) {
		f.StringVar(&o.Registry, "registry", "127.0.0.1:9090", "gRPC `address` of the registry; calls spread over all that the name resolves to")
		f.StringVar(&o.Credential, role+"-credential", "", "`token` that the registry accepts for this role")
		f.StringVar(&o.RegistryTLS, "tls", "", "reach the registry over TLS: `true` or false (default true, except on loopback)")
		f.Lookup("tls").NoOptDefVal = "true"
		f.StringVar(&o.RegistryCA, "tls-ca", "", "PEM `file` of the authority that signed the registry's certificate; implies --tls")
	}
}

func busFlags(f *pflag.FlagSet, o *node.Options) {
	f.StringVar(&o.NATSURL, "nats-url", "", "NATS `URLs` with credentials, separated by commas; without it serve embeds NATS")
	f.StringVar(&o.NATSCA, "nats-tls-ca", "", "PEM `file` of the authority that signed NATS's certificate")
	f.StringVar(&o.NATSCert.Cert, "nats-tls-cert", "", "PEM certificate `file` to show to NATS, or for the embedded NATS to show")
	f.StringVar(&o.NATSCert.Key, "nats-tls-key", "", "PEM key `file` of --nats-tls-cert")
	f.IntVar(&o.StreamReplicas, "stream-replicas", 1, "copies of each NATS stream: 3 on a cluster, and the same for every role")
	f.StringSliceVar(&o.AllowedRanges, "allow-range", nil, "private `range` that every user may reach, such as 192.168.1.0/24; repeatable")
}

func telemetryFlags(f *pflag.FlagSet, o *node.Options) {
	f.StringVar(&o.MetricsListen, "metrics-listen", "", "`address` of /metrics and /debug/pprof, which ask for no credential (default off)")
	f.StringVar(&o.OTLPEndpoint, "otlp-endpoint", "", "`URL` of an OTLP/HTTP trace collector, such as http://localhost:4318")
	f.Float64Var(&o.TraceRatio, "trace-ratio", 1, "share of calls to trace, from 0 to 1")
	f.StringVar(&o.LogFormat, "log-format", "text", "`format` of the log: text or json")
	f.TextVar(&o.LogLevel, "log-level", slog.LevelInfo, "lowest `level` logged: debug, info, warn or error")
}
