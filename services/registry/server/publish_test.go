package server

import (
	"testing"

	v1 "queqiao/pkg/gen/queqiao/v1"
)

func TestSubscribersWithTheirOwnCredentialsGetNoKeyFromTheAddress(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		url, path string
		refused   bool
	}{
		{"https://a.test/mcp?toolsets=maps", "/find?keyword=x&token={token}", false},
		{"https://a.test/@ann/mcp", "", false},
		{"https://ann:pw@a.test", "", true},
		{"https://a.test/mcp?v=2&tavilyApiKey=k", "", true},
		{"https://a.test", "/weather?appid=k", true},
	} {
		server := &v1.Server{Url: c.url, Auth: &v1.ServerAuth{}, HttpTools: &v1.HttpToolsSource{Tools: []*v1.HttpTool{{Path: c.path}}}}
		if err := checkSharing(server, v1.CredentialSharing_CREDENTIAL_SHARING_PER_SUBSCRIBER); keyInAddress.Is(err) != c.refused {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
