package tenant

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
)

// An oidcIdentity is what the provider says of a person. Only Issuer and Subject identify them.
type oidcIdentity struct {
	Issuer, Subject string
	// Email is empty if the provider gives none, or says that it is unverified.
	Email string
	Name  string
	Admin bool
}

type claims map[string]any

func (p *OIDCProvider) identify(ctx context.Context, provider *oidc.Provider, token *oauth2.Token, nonce string) (*oidcIdentity, error) {
	raw, _ := token.Extra("id_token").(string)
	id, err := provider.Verifier(&oidc.Config{ClientID: p.config.ClientID}).Verify(ctx, raw)
	if err != nil {
		return nil, fmt.Errorf("verify the ID token: %w", err)
	}
	if id.Nonce != nonce || id.Subject == "" {
		return nil, errors.New("the ID token has another sign-in's nonce, or no subject")
	}
	sources := []interface{ Claims(any) error }{id}
	if provider.UserInfoEndpoint() != "" {
		// A failure here must not pass for the absence of the admin role.
		info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(token))
		if err != nil {
			return nil, fmt.Errorf("fetch the user's claims: %w", err)
		}
		if info.Subject == id.Subject {
			sources = append(sources, info)
		}
	}
	// Keycloak puts roles in the access token alone, unless it is told otherwise.
	access, err := provider.Verifier(&oidc.Config{SkipClientIDCheck: true}).Verify(ctx, token.AccessToken)
	if err == nil && access.Subject == id.Subject {
		sources = append(sources, access)
	}

	identity := &oidcIdentity{Issuer: p.config.Issuer, Subject: id.Subject}
	unverified := false
	for _, source := range sources {
		var c claims
		if err := source.Claims(&c); err != nil {
			return nil, fmt.Errorf("read the user's claims: %w", err)
		}
		unverified = unverified || c["email_verified"] == false
		identity.Email = cmp.Or(identity.Email, c.text("email"))
		identity.Name = cmp.Or(identity.Name, c.text("name"), c.text("preferred_username"))
		identity.Admin = identity.Admin || c.holds(p.config.AdminClaim, p.config.AdminRole)
	}
	if unverified {
		identity.Email = ""
	}
	return identity, nil
}

func (c claims) text(name string) string {
	text, _ := c[name].(string)
	return text
}

// holds reports whether the claim at a dotted path is role, or lists it. A claim's own name may
// hold dots, as Auth0's URL-shaped ones do.
func (c claims) holds(path, role string) bool {
	switch value := c[path].(type) {
	case string, bool:
		return fmt.Sprint(value) == role
	case []any:
		return slices.Contains(value, any(role))
	case map[string]any: // Zitadel's roles are keys
		_, ok := value[role]
		return ok
	}
	for i, r := range path {
		if inner, ok := c[path[:i]].(map[string]any); ok && r == '.' && claims(inner).holds(path[i+1:], role) {
			return true
		}
	}
	return false
}
