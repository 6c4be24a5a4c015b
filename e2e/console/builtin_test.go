package console

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"

	"queqiao/e2e/harness"
	"queqiao/pkg/xiaozhi/simulator"
)

func TestAnOrdinaryUserGoesFromAURLToRecall(t *testing.T) {
	t.Parallel()
	app := harness.Serve(t, harness.Options{Args: []string{"--allow-range", "127.0.0.0/8"}, Env: []string{"PATH=" + t.TempDir()}}) // no Node, no Python
	app.AddOwner(t, ownerEmail)
	app.AddUser(t, "ann@example.com")
	agent := harness.Xiaozhi(t).NewAgent(simulator.Cloud)
	b := newBrowser(t, app.URL, phone)
	b.signIn("ann@example.com")

	b.click("Get started")
	b.fill("Endpoint URL", agent.URL())
	b.click("Connect")
	b.click("Use the built-in tools")
	b.see("Connected", "All set")
	b.fill("Tool", "remember")
	b.see("Saves a fact")
	b.fill("text (required)", "备用钥匙在鞋柜里")
	b.click("Call the tool")
	b.see("Remembered.")
	b.fill("Tool", "recall")
	b.fill("query (required)", "我的钥匙放哪儿了")
	b.click("Call the tool")
	b.see("- 备用钥匙在鞋柜里")
	harness.ExpectCall(t, agent, "recall", `{"query":"钥匙"}`, "鞋柜")

	b.click("Finish")
	b.click("Notes")
	b.see("备用钥匙在鞋柜里", "Remembered by the agent")
	b.click("Delete")
	b.see("1 note deleted.")
	harness.ExpectCall(t, agent, "recall", `{"query":"钥匙"}`, "No note matches.")
	b.fill("New note", "猫叫团子")
	b.click("Add the note")
	b.see("Added by hand")
	file := filepath.Join(t.TempDir(), "手册.md")
	must(0, os.WriteFile(file, []byte("# 保修\n整机两年。\n"), 0o600)).in(t)
	b.do(chromedp.SetUploadFiles(chromedp.CSS("[type=file]"), []string{file}))
	b.click("Upload")
	b.see("Uploaded as 1 note.")
	harness.ExpectCall(t, agent, "recall", `{"query":"保修多久"}`, "整机两年。 (手册.md)")
	b.click("Delete the file")
	b.see("Delete the notes from “手册.md”?")
	b.click("Delete")
	b.see("1 note deleted.", "猫叫团子")
}
