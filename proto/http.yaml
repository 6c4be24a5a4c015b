# The REST route of each public RPC. One-time tokens go in bodies, since proxies log addresses.
type: google.api.Service
config_version: 3

http:
  rules:
    - selector: queqiao.v1.EndpointService.CreateEndpoint
      post: /api/v1/endpoints
      body: "endpoint"
    - selector: queqiao.v1.EndpointService.GetEndpoint
      get: /api/v1/endpoints/{id}
    - selector: queqiao.v1.EndpointService.ListEndpoints
      get: /api/v1/endpoints
    - selector: queqiao.v1.EndpointService.UpdateEndpoint
      patch: /api/v1/endpoints/{endpoint.id}
      body: "endpoint"
    - selector: queqiao.v1.EndpointService.DeleteEndpoint
      delete: /api/v1/endpoints/{id}
    - selector: queqiao.v1.EndpointService.EnrolEndpoint
      post: /api/v1/endpoints:enrol
      body: "*"
    - selector: queqiao.v1.EndpointService.ChangeEndpoints
      post: /api/v1/endpoints:change
      body: "*"
    - selector: queqiao.v1.EndpointService.ReconnectEndpoint
      post: /api/v1/endpoints/{id}:reconnect
    - selector: queqiao.v1.EndpointService.PreviewEndpoint
      get: /api/v1/endpoints/{id}/preview

    - selector: queqiao.v1.ServerService.CreateServer
      post: /api/v1/servers
      body: "server"
    - selector: queqiao.v1.ServerService.GetServer
      get: /api/v1/servers/{id}
    - selector: queqiao.v1.ServerService.ListServers
      get: /api/v1/servers
    - selector: queqiao.v1.ServerService.UpdateServer
      patch: /api/v1/servers/{server.id}
      body: "server"
    - selector: queqiao.v1.ServerService.DeleteServer
      delete: /api/v1/servers/{id}
    - selector: queqiao.v1.ServerService.TestServer
      post: /api/v1/servers:test
      body: "*"
    - selector: queqiao.v1.ServerService.SyncServer
      post: /api/v1/servers/{id}:sync
    - selector: queqiao.v1.ServerService.SyncServers
      post: /api/v1/servers:sync
    - selector: queqiao.v1.ServerService.ListTools
      get: /api/v1/servers/{server_id}/tools
    - selector: queqiao.v1.ServerService.ListToolChanges
      get: /api/v1/servers/{server_id}/changes
    - selector: queqiao.v1.ServerService.CallTool
      post: /api/v1/tools:call
      body: "*"

    - selector: queqiao.v1.GroupService.CreateGroup
      post: /api/v1/groups
      body: "group"
    - selector: queqiao.v1.GroupService.GetGroup
      get: /api/v1/groups/{id}
    - selector: queqiao.v1.GroupService.ListGroups
      get: /api/v1/groups
    - selector: queqiao.v1.GroupService.UpdateGroup
      patch: /api/v1/groups/{group.id}
      body: "group"
    - selector: queqiao.v1.GroupService.DeleteGroup
      delete: /api/v1/groups/{id}
    - selector: queqiao.v1.GroupService.ListGroupRevisions
      get: /api/v1/groups/{id}/revisions
    - selector: queqiao.v1.GroupService.PromoteGroup
      post: /api/v1/groups/{id}:promote
      body: "*"
    - selector: queqiao.v1.GroupService.RollBackGroup
      post: /api/v1/groups/{id}:rollback
      body: "*"
    - selector: queqiao.v1.GroupService.CompareGroupRevisions
      get: /api/v1/groups/{id}/comparison

    - selector: queqiao.v1.NoteService.ListNotes
      get: /api/v1/notes
    - selector: queqiao.v1.NoteService.CreateNote
      post: /api/v1/notes
      body: "*"
    - selector: queqiao.v1.NoteService.UploadNotes
      post: /api/v1/notes:upload
      body: "*"
    - selector: queqiao.v1.NoteService.DeleteNotes
      post: /api/v1/notes:delete
      body: "*"

    - selector: queqiao.v1.BindingService.CreateBinding
      post: /api/v1/bindings
      body: "binding"
    - selector: queqiao.v1.BindingService.BindServer
      post: /api/v1/bindings:batch
      body: "*"
    - selector: queqiao.v1.BindingService.GetBinding
      get: /api/v1/bindings/{id}
    - selector: queqiao.v1.BindingService.ListBindings
      get: /api/v1/bindings
    - selector: queqiao.v1.BindingService.UpdateBinding
      patch: /api/v1/bindings/{binding.id}
      body: "binding"
    - selector: queqiao.v1.BindingService.DeleteBinding
      delete: /api/v1/bindings/{id}

    - selector: queqiao.v1.ScheduleService.CreateSchedule
      post: /api/v1/schedules
      body: "*"
    - selector: queqiao.v1.ScheduleService.GetSchedule
      get: /api/v1/schedules/{id}
    - selector: queqiao.v1.ScheduleService.ListSchedules
      get: /api/v1/schedules
    - selector: queqiao.v1.ScheduleService.DeleteSchedule
      delete: /api/v1/schedules/{id}

    - selector: queqiao.v1.StateService.GetOverview
      get: /api/v1/overview
    - selector: queqiao.v1.StateService.WatchState
      get: /api/v1/state:watch

    - selector: queqiao.v1.HistoryService.ListCalls
      get: /api/v1/calls
    - selector: queqiao.v1.HistoryService.ListRunningCalls
      get: /api/v1/calls/running
    - selector: queqiao.v1.HistoryService.GetCallStats
      get: /api/v1/calls/stats
    - selector: queqiao.v1.UsageService.ListUsage
      get: /api/v1/usage

    - selector: queqiao.v1.GrantService.StartGrant
      post: /api/v1/servers/{server_id}/grant
    - selector: queqiao.v1.GrantService.FinishGrant
      post: /api/v1/grants:finish
      body: "*"
    - selector: queqiao.v1.GrantService.DeleteGrant
      delete: /api/v1/servers/{server_id}/grant

    - selector: queqiao.v1.DialInService.IssueDialInUrl
      post: /api/v1/servers/{server_id}/dial-in
    - selector: queqiao.v1.DialInService.RevokeDialInUrl
      delete: /api/v1/servers/{server_id}/dial-in

    - selector: queqiao.v1.MarketService.OfferServer
      post: /api/v1/servers/{server_id}:offer
      body: "*"
    - selector: queqiao.v1.MarketService.PublishServer
      post: /api/v1/servers/{server_id}:publish
      body: "*"
    - selector: queqiao.v1.MarketService.UnpublishServer
      post: /api/v1/servers/{server_id}:unpublish
    - selector: queqiao.v1.MarketService.ListListings
      get: /api/v1/listings
    - selector: queqiao.v1.MarketService.GetListing
      get: /api/v1/listings/{id}
    - selector: queqiao.v1.MarketService.Subscribe
      post: /api/v1/listings/{listing_id}:subscribe
      body: "*"
    - selector: queqiao.v1.MarketService.ListAllServers
      get: /api/v1/admin/servers
    - selector: queqiao.v1.MarketService.SyncAllServers
      post: /api/v1/admin/servers:sync

    - selector: queqiao.v1.TemplateService.ListTemplates
      get: /api/v1/templates
    - selector: queqiao.v1.TemplateService.UseTemplate
      post: /api/v1/templates/{template_id}:use
      body: "*"

    - selector: queqiao.v1.ConfigService.ApplyConfig
      post: /api/v1/config:apply
      body: "*"
    - selector: queqiao.v1.ConfigService.ImportConfig
      post: /api/v1/config:import
      body: "*"
    - selector: queqiao.v1.ConfigService.ApplyFile
      post: /api/v1/config:applyFile
      body: "*"
    - selector: queqiao.v1.ConfigService.ExportConfig
      get: /api/v1/config:export

    - selector: queqiao.v1.VerdureService.ImportVerdure
      post: /api/v1/verdure:import
      body: "*"

    - selector: queqiao.v1.AlertService.CreateChannel
      post: /api/v1/channels
      body: "channel"
    - selector: queqiao.v1.AlertService.GetChannel
      get: /api/v1/channels/{id}
    - selector: queqiao.v1.AlertService.ListChannels
      get: /api/v1/channels
    - selector: queqiao.v1.AlertService.UpdateChannel
      patch: /api/v1/channels/{channel.id}
      body: "channel"
    - selector: queqiao.v1.AlertService.DeleteChannel
      delete: /api/v1/channels/{id}
    - selector: queqiao.v1.AlertService.TestChannel
      post: /api/v1/channels/{id}:test
    - selector: queqiao.v1.AlertService.GetWebhook
      get: /api/v1/webhook
    - selector: queqiao.v1.AlertService.SetWebhook
      put: /api/v1/webhook
      body: "webhook"
    - selector: queqiao.v1.AlertService.DeleteWebhook
      delete: /api/v1/webhook
    - selector: queqiao.v1.AlertService.TestWebhook
      post: /api/v1/webhook:test

    - selector: queqiao.v1.AccountService.GetSignInOptions
      get: /api/v1/auth/options
    - selector: queqiao.v1.AccountService.GetLink
      post: /api/v1/auth:getLink
      body: "*"
    - selector: queqiao.v1.AccountService.RedeemLink
      post: /api/v1/auth:redeemLink
      body: "*"
    - selector: queqiao.v1.AccountService.AcceptInvitation
      post: /api/v1/auth:acceptInvitation
      body: "*"
    - selector: queqiao.v1.AccountService.SignUp
      post: /api/v1/auth:signUp
      body: "*"
    - selector: queqiao.v1.AccountService.SignIn
      post: /api/v1/auth:signIn
      body: "*"
    - selector: queqiao.v1.AccountService.StartOidc
      post: /api/v1/auth:startOidc
      body: "*"
    - selector: queqiao.v1.AccountService.FinishOidc
      post: /api/v1/auth:finishOidc
      body: "*"
    - selector: queqiao.v1.AccountService.SignOut
      post: /api/v1/auth:signOut
    - selector: queqiao.v1.AccountService.GetMe
      get: /api/v1/me
    - selector: queqiao.v1.AccountService.UpdateMe
      patch: /api/v1/me
      body: "user"
    - selector: queqiao.v1.AccountService.ChangePassword
      post: /api/v1/me:changePassword
      body: "*"
    - selector: queqiao.v1.AccountService.CreateKey
      post: /api/v1/keys
      body: "*"
    - selector: queqiao.v1.AccountService.ListKeys
      get: /api/v1/keys
    - selector: queqiao.v1.AccountService.RevokeKey
      delete: /api/v1/keys/{id}

    - selector: queqiao.v1.UserService.InviteUser
      post: /api/v1/users:invite
      body: "*"
    - selector: queqiao.v1.UserService.ListUserInvitations
      get: /api/v1/admin/invitations
    - selector: queqiao.v1.UserService.CancelUserInvitation
      delete: /api/v1/admin/invitations/{id}
    - selector: queqiao.v1.UserService.GetUser
      get: /api/v1/users/{id}
    - selector: queqiao.v1.UserService.ListUsers
      get: /api/v1/users
    - selector: queqiao.v1.UserService.UpdateUser
      patch: /api/v1/users/{user.id}
      body: "user"
    - selector: queqiao.v1.UserService.DeleteUser
      delete: /api/v1/users/{id}
    - selector: queqiao.v1.UserService.RecoverUser
      post: /api/v1/users:recover
      body: "*"
    - selector: queqiao.v1.UserService.CreateSignInLink
      post: /api/v1/users:signInLink
    - selector: queqiao.v1.UserService.ListAuditEvents
      get: /api/v1/admin/audit

    - selector: queqiao.v1.TenantService.ListTenants
      get: /api/v1/tenants
    - selector: queqiao.v1.TenantService.RenameTenant
      post: /api/v1/tenant:rename
      body: "*"
    - selector: queqiao.v1.TenantService.LeaveTenant
      post: /api/v1/tenant:leave
    - selector: queqiao.v1.TenantService.ListMembers
      get: /api/v1/members
    - selector: queqiao.v1.TenantService.UpdateMember
      patch: /api/v1/members/{user_id}
      body: "*"
    - selector: queqiao.v1.TenantService.RemoveMember
      delete: /api/v1/members/{user_id}
    - selector: queqiao.v1.TenantService.InviteMember
      post: /api/v1/members:invite
      body: "*"
    - selector: queqiao.v1.TenantService.ListInvitations
      get: /api/v1/invitations
    - selector: queqiao.v1.TenantService.CancelInvitation
      delete: /api/v1/invitations/{id}
    - selector: queqiao.v1.TenantService.ListTenantAuditEvents
      get: /api/v1/audit
    - selector: queqiao.v1.TenantService.ListAllTenants
      get: /api/v1/admin/tenants
    - selector: queqiao.v1.TenantService.GetAnyTenant
      get: /api/v1/admin/tenants/{id}
    - selector: queqiao.v1.TenantService.UpdateAnyTenant
      patch: /api/v1/admin/tenants/{tenant.id}
      body: "tenant"

    - selector: queqiao.v1.NodeService.ListNodes
      get: /api/v1/admin/nodes
