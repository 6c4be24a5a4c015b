package cli_test

import (
	"testing"

	"queqiao/e2e/harness"
	v1 "queqiao/pkg/gen/queqiao/v1"
)

func TestATeamFromTheCommandLine(t *testing.T) {
	t.Parallel()
	app := harness.Serve(t, harness.Options{})
	app.AddOwner(t, "owner@example.com")
	operator, ann := local(t, app), app.AddUser(t, "ann@example.com")
	operator.prints(`Name: +Studio`, "tenant rename Studio")
	operator.fails("--role", "member invite ann@example.com")
	operator.prints(`token=`, "member invite typo@example.com --role owner")
	operator.prints(`typo@example.com +owner +operator`, "member invitations")
	operator.prints(`Cancelled`, "member cancel typo@example.com")

	link, err := v1.NewTenantServiceClient(app.Operator).InviteMember(t.Context(), &v1.InviteMemberRequest{Email: ann.GetEmail(), Role: v1.Role_ROLE_VIEWER})
	if err == nil {
		_, err = v1.NewAccountServiceClient(ann.Conn).AcceptInvitation(t.Context(), &v1.AcceptInvitationRequest{Token: link.GetToken()})
	}
	if err != nil {
		t.Fatal(err)
	}
	operator.piping(harness.Password).prints(`^qqs_\w+$`, "user sign-in ann@example.com --password - --registry "+app.GRPCAddress)
	anns := operator.with("QUEQIAO_TOKEN=" + ann.Token)
	anns.prints(`Studio +viewer +2 +yes`, "tenant list")
	anns.fails("You are a viewer", "endpoint add kitchen --outlet-only --tenant studio")
	anns.fails(`named "Stdio"`, "endpoint add kitchen --outlet-only --tenant Stdio")
	anns.fails(`named ""`, "endpoint add kitchen --outlet-only --tenant=")

	operator.prints(`ann@example.com +editor`, "member update ann@example.com --role editor")
	anns.prints(`Name: +kitchen`, "endpoint add kitchen --outlet-only --tenant Studio")
	anns.fails(`No endpoint is named`, "endpoint get kitchen")
	operator.prints(`ann@example.com +Studio +CreateEndpoint +kitchen(?s:.*)role viewer → editor`, "tenant audit")
	operator.prints(`Max servers: +3`, "tenant update ann@example.com --max-servers 3")
	operator.prints(`ann@example.com +owner`, "member list --tenant ann@example.com")
	operator.prints(`Removed`, "member remove ann@example.com")
	anns.fails(`named "Studio"`, "endpoint list --tenant Studio")
}
