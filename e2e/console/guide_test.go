package console

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"queqiao/e2e/harness"
	"queqiao/pkg/xiaozhi/simulator"
)

// TestTheChineseFirstGuide presses the buttons that the guide names, in its order, with a newcomer's slips.
// e2e/guides runs its commands.
func TestTheChineseFirstGuide(t *testing.T) {
	t.Parallel()
	text := must(os.ReadFile(filepath.Join(harness.Root(), "docs", "zh", "first-tool.md"))).in(t)
	buttons := regexp.MustCompile(`\*\*(.+?)\*\*`).FindAllSubmatch(text, -1)
	app := harness.Serve(t, harness.Options{Env: []string{"QUEQIAO_LANG=zh"}})
	agent := harness.Xiaozhi(t).NewAgent(simulator.Cloud)
	b := newBrowser(t, app.URL, look{"zh-CN", "light", 1280})
	pressNext := func() {
		t.Helper()
		b.click(string(buttons[0][1]))
		buttons = slices.Delete(buttons, 0, 1)
	}

	b.open(app.WaitOutput(t, `http://\S+/welcome\S+`)[0])
	b.fill("邮箱", ownerEmail)
	b.fill("新密码", harness.Password)
	pressNext()
	pressNext()

	b.fill("接入点地址", app.URL+"/console/agents")
	b.fill("名称（可选）", "kitchen")
	b.click("连接")
	b.see("wss://")
	b.fill("接入点地址", " "+agent.URL()+" ")
	pressNext()
	pressNext()

	b.see("一切就绪")
	b.fill("工具", "now")
	b.waitFor(`location.search.includes("tool=now") && document.readyState === "complete"`)
	pressNext()
	b.see("调用成功")

	harness.ExpectCall(t, agent, "remember", `{"text":"备用钥匙在鞋柜里"}`, "Remembered")
	harness.ExpectCall(t, agent, "recall", `{"query":"备用钥匙在哪"}`, "鞋柜")
	pressNext()
	b.see("最近的调用", "remember", "recall")

	b.open("/endpoints") // this page has a tab of the same name as the link
	b.click("kitchen")
	pressNext()
	b.see("没有发现问题")

	b.click("指南")
	b.click("接上第一个工具")
	b.waitFor(`document.querySelector("article img")?.naturalWidth > 0`)
	b.click("控制台打不开")
	b.waitFor(`document.querySelector(":target")?.innerText === "控制台打不开"`)
}
