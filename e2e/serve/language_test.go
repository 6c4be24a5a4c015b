package serve_test

import (
	"testing"

	"queqiao/e2e/harness"
)

func TestServeSpeaksTheLocalesLanguage(t *testing.T) {
	t.Parallel()
	instance, agent := serveEcho(t, harness.Options{Env: []string{"LANG=zh_CN.UTF-8"}})
	checkEcho(t, agent)
	for _, line := range []string{`已就绪。\n  控制台: +http://`, `创建管理员 \(Create admin\): http://`, `INF 配置已生效 file=`, `INF 接入点已连接 name=`} {
		instance.WaitOutput(t, line)
	}
}
