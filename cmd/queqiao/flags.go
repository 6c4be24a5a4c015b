package main

import (
	"fmt"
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
	f.StringVarP(&o.ConfigFile, "config", "c", "", tr("config `file` of mcp_pipe, xiaozhi-client or an MCP client; edits apply while running",
		"配置`文件`，兼容 mcp_pipe、xiaozhi-client 和各 MCP 客户端；修改后无需重启"))
}

func demoFlag(f *pflag.FlagSet, o *node.Options) {
	f.BoolVar(&o.Demo, "demo", false, tr("add simulated Xiaozhi agents and sample servers, in a throw-away data directory",
		"演示模式：使用模拟的小智和示例服务，数据退出后即删除"))
}

func dataDirFlag(f *pflag.FlagSet, o *node.Options) {
	f.StringVar(&o.DataDir, "data-dir", cli.DefaultDataDir(), tr("`directory` of the private database and generated secrets", "存放自带数据库和自动生成的密钥的`目录`"))
}

func siteFlags(f *pflag.FlagSet, o *node.Options) {
	f.StringVar(&o.Listen, "listen", "127.0.0.1:8080", tr("`address` of the console, /api/v1, /healthz and /readyz", "控制台、/api/v1、/healthz 和 /readyz 的监听`地址`"))
	publicURLFlag(f, o)
}

func publicURLFlag(f *pflag.FlagSet, o *node.Options) {
	f.StringVar(&o.PublicURL, "public-url", "", tr("`URL` at which browsers reach the console, such as https://queqiao.example.com",
		"浏览器访问控制台所用的 `URL`，如 https://queqiao.example.com"))
}

func healthFlag(f *pflag.FlagSet, o *node.Options) {
	f.StringVar(&o.Listen, "listen", "127.0.0.1:0", tr("`address` of /healthz and /readyz", "/healthz 和 /readyz 的监听`地址`"))
}

func addressesFlag(f *pflag.FlagSet, o *node.Options) {
	f.StringVar(&o.AddressesFile, "addresses-file", "", tr("`file` to write the listening addresses to, as JSON", "把监听地址以 JSON 写入此`文件`"))
}

func grpcFlags(f *pflag.FlagSet, o *node.Options) {
	f.StringVar(&o.GRPCListen, "grpc-listen", "127.0.0.1:9090", tr("`address` of the gRPC API", "gRPC API 的监听`地址`"))
	f.StringVar(&o.GRPCCert.Cert, "grpc-tls-cert", "", tr("PEM certificate `file`; turns on TLS for gRPC", "PEM 证书`文件`，设置后 gRPC 启用 TLS"))
	f.StringVar(&o.GRPCCert.Key, "grpc-tls-key", "", tr("PEM key `file` of --grpc-tls-cert", "--grpc-tls-cert 的 PEM 私钥`文件`"))
}

func embeddedNATSFlag(f *pflag.FlagSet, o *node.Options) {
	f.StringVar(&o.NATSListen, "nats-listen", "127.0.0.1:4222", tr("`address` of the embedded NATS; unused with --nats-url",
		"内置 NATS 的监听`地址`；设置了 --nats-url 则不使用"))
}

func databaseFlags(f *pflag.FlagSet, o *node.Options) {
	databaseURLFlag(f, o)
	f.StringVar(&o.SecretKey, "secret-key", "", tr("`key` that encrypts stored secrets: 32 bytes in base64 (generated for a private database)",
		"加密已存机密的`密钥`：32 字节，base64 编码（使用自带数据库时自动生成）"))
	f.StringSliceVar(&o.PreviousSecretKeys, "previous-secret-key", nil, tr("earlier `key`, whose secrets are encrypted again; repeatable",
		"旧`密钥`，用它加密的内容会重新加密（可重复）"))
}

func databaseURLFlag(f *pflag.FlagSet, o *node.Options) {
	f.StringVar(&o.DatabaseURL, "database-url", "", tr("PostgreSQL `URL`, with any TLS settings; without it serve uses a private database",
		"PostgreSQL 的 `URL`，可含 TLS 设置；不填则 serve 使用自带数据库"))
}

func privateDatabaseFlags(f *pflag.FlagSet, o *node.Options) {
	f.StringVar(&o.PostgresBinDir, "postgres-bin-dir", "", tr("`directory` of PostgreSQL's programs (default: searched for, or else downloaded)",
		"PostgreSQL 程序所在的`目录`（默认自动查找，找不到则下载）"))
	f.StringVar(&o.PostgresMirror, "postgres-mirror", "", tr("`URL` of a mirror to download PostgreSQL from", "下载 PostgreSQL 所用镜像站的 `URL`"))
}

func outletFlag(f *pflag.FlagSet, o *node.Options) {
	f.StringSliceVar(&o.OutletOrigins, "outlet-origin", nil, tr("browser `origin` that may use MCP outlets; repeatable", "允许访问 MCP 出口的网页`来源`（可重复）"))
}

func toolrunnerFlags(f *pflag.FlagSet, o *node.Options) {
	f.StringVar(&o.Pool, "pool", bus.DefaultPool, tr("`name` of the pool whose servers this process runs", "本进程所属执行器池的`名称`"))
	f.IntVar(&o.MaxChildren, "max-children", toolrunner.DefaultMaxChildren, tr("`number` of processes to keep for single endpoints; the longest unused makes way",
		"接入点专属进程的`数量`上限，超出时结束闲置最久的"))
}

func foldersFlag(f *pflag.FlagSet, o *node.Options) {
	f.StringVar(&o.FoldersDir, "folders-dir", "", tr("lasting `directory` for ${endpoint.dir}; toolrunners may share one (default: folders in --data-dir, if the command has one)",
		"${endpoint.dir} 所用的持久`目录`，多个执行器可共用（有 --data-dir 时默认为其中的 folders）"))
}

func accountFlags(f *pflag.FlagSet, o *node.Options) {
	a := &o.Accounts
	f.BoolVar(&a.OpenSignUp, "open-sign-up", false, tr("let anyone create an account", "允许任何人注册账号"))
	f.Int32Var(&o.DefaultQuota.MaxEndpoints, "default-max-endpoints", 100, tr("endpoint quota of a new user; 0 is no limit", "新用户的接入点配额，0 表示不限"))
	f.Int32Var(&o.DefaultQuota.MaxServers, "default-max-servers", 100, tr("server quota of a new user; 0 is no limit", "新用户的服务配额，0 表示不限"))
	f.Int32Var(&o.DefaultQuota.CallsPerMinute, "default-calls-per-minute", 6000, tr("call quota of a new user; 0 is no limit", "新用户每分钟的调用配额，0 表示不限"))
	f.StringVar(&a.OIDC.Issuer, "oidc-issuer", "", tr("issuer `URL` of an OIDC provider to sign in with", "用于登录的 OIDC 提供方的签发方 `URL`"))
	f.StringVar(&a.OIDC.ClientID, "oidc-client-id", "", tr("client `id` at the OIDC provider", "OIDC 客户端 `ID`"))
	f.StringVar(&a.OIDC.ClientSecret, "oidc-client-secret", "", tr("client `secret` at the OIDC provider", "OIDC 客户端`密钥`"))
	f.StringVar(&a.OIDC.Name, "oidc-name", "", tr("the provider's `name` on the sign-in page", "登录页上显示的提供方`名称`"))
	f.StringVar(&a.OIDC.AdminClaim, "oidc-admin-claim", "realm_access.roles", tr("`path` of the claim that lists a user's roles", "列出用户角色的声明（claim）的`路径`"))
	f.StringVar(&a.OIDC.AdminRole, "oidc-admin-role", "queqiao-admin", tr("`role` that makes a user an admin", "拥有此`角色`的用户即为管理员"))
	f.StringSliceVar(&a.OIDC.Scopes, "oidc-scopes", nil, tr("`scopes` to ask for besides openid, email and profile", "除 openid、email 和 profile 外还要申请的权限`范围`"))
	f.StringVar(&a.TimeZone, "time-zone", "", fmt.Sprintf(tr("`zone` of endpoints that name none (default: for serve the machine's, unless that is UTC; else %s)",
		"接入点的默认`时区`（serve 默认取本机时区；本机为 UTC 或其他情况下为 %s）"), calendar.DefaultZone))
	f.DurationVar(&a.HistoryRetention, "history-retention", 30*24*time.Hour, tr("how long call records are kept", "调用记录保留多久"))
	f.DurationVar(&a.AlertAfter, "alert-after", 2*time.Minute, tr("how long an endpoint or server is down before an alert", "接入点或服务故障多久后告警"))
}

func acceptedCredentialFlags(f *pflag.FlagSet, o *node.Options) {
	o.Accepted = map[string]*[]string{}
	for _, holder := range node.CredentialHolders {
		o.Accepted[holder] = f.StringSlice(holder+"-credential", nil, fmt.Sprintf(tr("`token` to accept as the %s's; repeatable", "允许 %s 使用的`令牌`（可重复）"), holder))
	}
}

func registryClientFlags(role string) flagGroup {
	return func(f *pflag.FlagSet, o *node.Options) {
		f.StringVar(&o.Registry, "registry", "127.0.0.1:9090", tr("gRPC `address` of the registry; calls spread over all that the name resolves to",
			"注册中心的 gRPC `地址`；域名解析出多个地址时会分摊请求"))
		f.StringVar(&o.Credential, role+"-credential", "", tr("`token` that the registry accepts for this role", "本角色向注册中心出示的`令牌`"))
		f.StringVar(&o.RegistryTLS, "tls", "", tr("reach the registry over TLS: `true` or false (default true, except on loopback)",
			"是否通过 TLS 连接注册中心：`true` 或 false（除本机回环地址外默认为 true）"))
		f.Lookup("tls").NoOptDefVal = "true"
		f.StringVar(&o.RegistryCA, "tls-ca", "", tr("PEM `file` of the authority that signed the registry's certificate; implies --tls",
			"为注册中心签发证书的 CA 的 PEM `文件`，设置后即启用 --tls"))
	}
}

func busFlags(f *pflag.FlagSet, o *node.Options) {
	f.StringVar(&o.NATSURL, "nats-url", "", tr("NATS `URLs` with credentials, separated by commas; without it serve embeds NATS",
		"带凭据的 NATS `URL`，多个用逗号分隔；不填则 serve 使用内置 NATS"))
	f.StringVar(&o.NATSCA, "nats-tls-ca", "", tr("PEM `file` of the authority that signed NATS's certificate", "为 NATS 签发证书的 CA 的 PEM `文件`"))
	f.StringVar(&o.NATSCert.Cert, "nats-tls-cert", "", tr("PEM certificate `file` to show to NATS, or for the embedded NATS to show",
		"PEM 证书`文件`：向 NATS 出示，或供内置 NATS 使用"))
	f.StringVar(&o.NATSCert.Key, "nats-tls-key", "", tr("PEM key `file` of --nats-tls-cert", "--nats-tls-cert 的 PEM 私钥`文件`"))
	f.IntVar(&o.StreamReplicas, "stream-replicas", 1, tr("copies of each NATS stream: 3 on a cluster, and the same for every role",
		"每个 NATS 流的副本数：集群中设为 3，各角色须一致"))
	f.StringSliceVar(&o.AllowedRanges, "allow-range", nil, tr("private `range` that every user may reach, such as 192.168.1.0/24; repeatable",
		"允许所有用户访问的内网`网段`，如 192.168.1.0/24（可重复）"))
}

func telemetryFlags(f *pflag.FlagSet, o *node.Options) {
	f.StringVar(&o.MetricsListen, "metrics-listen", "", tr("`address` of /metrics and /debug/pprof, which ask for no credential (default off)",
		"/metrics 和 /debug/pprof 的监听`地址`，二者不做认证（默认关闭）"))
	f.StringVar(&o.OTLPEndpoint, "otlp-endpoint", "", tr("`URL` of an OTLP/HTTP trace collector, such as http://localhost:4318",
		"OTLP/HTTP 链路追踪收集器的 `URL`，如 http://localhost:4318"))
	f.Float64Var(&o.TraceRatio, "trace-ratio", 1, tr("share of calls to trace, from 0 to 1", "链路追踪的采样比例，0 到 1"))
	f.StringVar(&o.LogFormat, "log-format", "text", tr("`format` of the log: text or json", "日志`格式`：text 或 json"))
	f.TextVar(&o.LogLevel, "log-level", slog.LevelInfo, tr("lowest `level` logged: debug, info, warn or error", "最低日志`级别`：debug、info、warn 或 error"))
}
