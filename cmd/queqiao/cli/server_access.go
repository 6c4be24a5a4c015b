package cli

import (
	"strings"

	"github.com/spf13/cobra"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

func serverSignIn() *cobra.Command {
	var callback string
	cmd := command("sign-in SERVER", tr("Sign in to a server that uses OAuth", "登录使用 OAuth 的服务"), on(serverKind, func(s *session, id string) error {
		grants := v1.NewGrantServiceClient(s.conn)
		if callback != "" {
			_, query, _ := strings.Cut(callback, "?")
			done, err := grants.FinishGrant(s.ctx, &v1.FinishGrantRequest{CallbackQuery: query})
			if err != nil {
				return err
			}
			return s.showDiscovered(s.servers().GetServer(s.ctx, &v1.GetServerRequest{Id: done.GetServerId()}))
		}
		started, err := grants.StartGrant(s.ctx, &v1.StartGrantRequest{ServerId: id})
		return s.show(started, err, block(tr("Open this in a browser that is signed in to the console:",
			"请在已登录控制台的浏览器中打开：")), line("%s", started.GetAuthorizationUrl()),
			block(tr("With any other browser, give the address at which it ends to --callback.", "如果用其他浏览器，请把最后跳转到的地址传给 --callback。")))
	}))
	fields{cmd.Flags()}.secret(&callback, "callback", "", tr("finish with the URL at which the browser ended", "用浏览器最后跳转到的地址完成登录"))
	return cmd
}

func serverSignOut() *cobra.Command {
	return command("sign-out SERVER", tr("Forget a server's OAuth tokens", "退出登录，清除服务的 OAuth 令牌"), on(serverKind, func(s *session, id string) error {
		done, err := v1.NewGrantServiceClient(s.conn).DeleteGrant(s.ctx, &v1.DeleteGrantRequest{ServerId: id})
		return s.show(done, err, block(tr("Signed out.", "已退出登录。")))
	}))
}

func serverIssueURL() *cobra.Command {
	return command("issue-url SERVER", tr("Print a new URL for a dial-in server, and revoke the earlier one",
		"生成新的拨入地址，并吊销旧地址"), on(serverKind, func(s *session, id string) error {
		issued, err := v1.NewDialInServiceClient(s.conn).IssueDialInUrl(s.ctx, &v1.IssueDialInUrlRequest{ServerId: id})
		return s.show(issued, err, line("%s", issued.GetUrl()))
	}))
}

func serverRevokeURL() *cobra.Command {
	return command("revoke-url SERVER", tr("Revoke a dial-in server's URL, and close its sockets",
		"吊销拨入地址，并断开其连接"), on(serverKind, func(s *session, id string) error {
		done, err := v1.NewDialInServiceClient(s.conn).RevokeDialInUrl(s.ctx, &v1.RevokeDialInUrlRequest{ServerId: id})
		return s.show(done, err, block(tr("Revoked.", "已吊销。")))
	}))
}
