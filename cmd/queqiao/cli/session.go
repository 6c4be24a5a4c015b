package cli

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/grpc"

	"queqiao/pkg/rpc"
)

var noToken = failure("no_token", "Give an API key with --token or QUEQIAO_TOKEN.", "请通过 --token 或 QUEQIAO_TOKEN 提供 API 密钥。")

// A session is one run of one command.
type session struct {
	ctx       context.Context
	cmd       *cobra.Command
	conn      *grpc.ClientConn
	readStdin bool // it can give one value only
}

func addSessionFlags(flags *pflag.FlagSet) {
	flags.String("data-dir", "", tr("data directory of the local server", "本机鹊桥的数据目录")+defaultNote(DefaultDataDir()))
	flags.String("registry", "", tr("gRPC address of a remote registry, as host:port", "远程注册中心的 gRPC 地址，写成 主机:端口"))
	flags.String("token", "", tr("API key or session token", "API 密钥或会话令牌")+secretHelp())
	flags.String("tenant", "", tr("name or id of the tenant to act in (default: that of the key or session)", "要操作的租户的名称或 ID（默认为密钥或会话所在的租户）"))
	flags.Bool("tls", false, tr("use TLS (default true, except on loopback)", "使用 TLS（除本机回环地址外默认开启）"))
	flags.String("tls-ca", "", tr("PEM file of the authority that signed the registry's certificate", "为注册中心签发证书的 CA 的 PEM 文件"))
	flags.Bool("json", false, tr("print JSON in place of a table", "输出 JSON，而不是表格"))
}

// option returns a session flag, or else its QUEQIAO_ variable.
func (s *session) option(name string) string {
	if flag := s.cmd.Flag(name); flag.Changed {
		return flag.Value.String()
	}
	return os.Getenv("QUEQIAO_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_")))
}

func inSession(cmd *cobra.Command, run func(*session) error) (err error) {
	s := &session{ctx: cmd.Context(), cmd: cmd}
	if s.conn, err = s.dial(); err != nil {
		return err
	}
	defer s.conn.Close()
	if name := s.option("tenant"); name != "" || s.given("tenant") { // an unset shell variable must not mean the default
		id, err := s.id(tenantKind, name)
		if err != nil {
			return err
		}
		s.ctx = rpc.WithTenant(s.ctx, id)
	}
	return run(s)
}

// dial sends the operator's credential to the address beside it, and never to one that was typed.
func (s *session) dial() (*grpc.ClientConn, error) {
	token, err := s.secret(s.option("token"))
	if err != nil {
		return nil, err
	}
	address := s.option("registry")
	if address == "" {
		local, err := readClientFile(cmp.Or(s.option("data-dir"), DefaultDataDir()))
		if err != nil {
			return nil, err
		}
		return rpc.Dial(local.Address, TrustOnly(local.Certificate), cmp.Or(token, local.Token))
	}
	if token == "" && s.cmd.Name() != signInCommand {
		return nil, noToken.New()
	}
	tlsConfig, err := RegistryTLS(address, s.option("tls"), s.option("tls-ca"))
	if err != nil {
		return nil, err
	}
	return rpc.Dial(address, tlsConfig, token)
}
