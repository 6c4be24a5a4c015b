package configfile_test

import (
	"os"
	"regexp"
	"testing"

	"queqiao/pkg/configfile"
)

func TestTheManualsExamplesLoad(t *testing.T) {
	anyVariable := func(name string) (string, bool) { return "ws://h/mcp?token=" + name, true }
	for _, page := range []string{"config.md", "groups.md", "http-apis.md", "migrating.md", "variables.md"} {
		text, err := os.ReadFile("../../docs/" + page)
		examples := regexp.MustCompile("(?s)```(?:json|toml)\n.*?```").FindAll(text, -1)
		if len(examples) == 0 {
			t.Fatalf("%s has no example: %v", page, err)
		}
		for _, example := range examples {
			config, err := configfile.Read(example, configfile.Options{LookupEnv: anyVariable})
			if err != nil || len(config.GetSkipped()) > 0 {
				t.Errorf("%s gave %v, %v", example, config.GetSkipped(), err)
			}
		}
	}
}
