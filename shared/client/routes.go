package client

import (
	"context"
	"iter"

	"github.com/lockstep/lockstep/shared/contract/route"
	"github.com/lockstep/lockstep/shared/contract/wire"
)

// RefreshToken issues a token's first value, or its next.
func (c *Client) RefreshToken(ctx context.Context, request RefreshRequest) (Token, error) {
	return do(ctx, c, route.RefreshToken, request)
}

// VerifyToken checks a value, and spends it if it is a one-time code or a link.
func (c *Client) VerifyToken(ctx context.Context, request VerifyTokenRequest) (TokenVerified, error) {
	answer, err := do(ctx, c, route.VerifyToken, request)
	return answer, verified(answer.Valid, err)
}

// RevokeToken ends the live values of one purpose, or of all.
func (c *Client) RevokeToken(ctx context.Context, request RevokeRequest) error {
	return errorOnly(c.RevokeTokens(ctx, request))
}

// RevokeTokens is [Client.RevokeToken], and also says how many tokens were live.
func (c *Client) RevokeTokens(ctx context.Context, request RevokeRequest) (Revocation, error) {
	return do(ctx, c, route.RevokeToken, request)
}

// ListTokens returns a page of a subject's live tokens, without their values.
func (c *Client) ListTokens(ctx context.Context, request ListTokensRequest) (TokenList, error) {
	return do(ctx, c, route.ListTokens, request)
}

// Tokens yields all of a subject's live tokens. An error ends it.
func (c *Client) Tokens(ctx context.Context, subject string) iter.Seq2[LiveToken, error] {
	return pages("", func(cursor string) ([]LiveToken, string, error) {
		request := ListTokensRequest{Subject: subject}
		if cursor != "" {
			request.Cursor = &cursor
		}
		page, err := c.ListTokens(ctx, request)
		return page.Tokens, page.Cursor, err
	})
}

// EnrollAuthenticator makes an authenticator, which is inactive until confirmed.
func (c *Client) EnrollAuthenticator(ctx context.Context, request EnrollRequest) (Enrollment, error) {
	return do(ctx, c, route.EnrollAuthenticator, request)
}

// ConfirmAuthenticator activates an enrolment with its first code.
func (c *Client) ConfirmAuthenticator(ctx context.Context, request ConfirmRequest) error {
	return errorOnly(do(ctx, c, route.ConfirmAuthenticator, request))
}

// ImportAuthenticator adds an authenticator that already exists elsewhere.
func (c *Client) ImportAuthenticator(ctx context.Context, request ImportAuthenticatorRequest) (AuthenticatorImported, error) {
	return do(ctx, c, route.ImportAuthenticator, request)
}

// VerifyAuthenticator checks and spends an authenticator's code or a recovery code.
func (c *Client) VerifyAuthenticator(ctx context.Context, request VerifyAuthenticatorRequest) (AuthenticatorVerified, error) {
	answer, err := do(ctx, c, route.VerifyAuthenticator, request)
	return answer, verified(answer.Valid, err)
}

// ResyncAuthenticator finds an authenticator's clock or counter after it has drifted.
func (c *Client) ResyncAuthenticator(ctx context.Context, request ResyncRequest) error {
	return errorOnly(do(ctx, c, route.ResyncAuthenticator, request))
}

// NewRecoveryCodes replaces the subject's recovery codes.
func (c *Client) NewRecoveryCodes(ctx context.Context, subject string) (RecoveryCodes, error) {
	return do(ctx, c, route.NewRecoveryCodes, SubjectRequest{Subject: subject})
}

// ListAuthenticators describes the subject's authenticators.
func (c *Client) ListAuthenticators(ctx context.Context, subject string) (AuthenticatorList, error) {
	return do(ctx, c, route.ListAuthenticators, SubjectRequest{Subject: subject})
}

// RemoveAuthenticator removes one; the last takes the recovery codes with it.
func (c *Client) RemoveAuthenticator(ctx context.Context, request RemoveAuthenticatorRequest) error {
	return errorOnly(do(ctx, c, route.RemoveAuthenticator, request))
}

// ResetPassword sets a password without the old one, creating the user if need be.
func (c *Client) ResetPassword(ctx context.Context, request ResetRequest) (Changed, error) {
	return do(ctx, c, route.ResetPassword, request)
}

// ChangePassword sets a password for someone who knows the old one.
func (c *Client) ChangePassword(ctx context.Context, request ChangeRequest) (Changed, error) {
	return do(ctx, c, route.ChangePassword, request)
}

// RecoverPassword spends a code or a link, sets the password and ends the account's tokens, or does none of that.
func (c *Client) RecoverPassword(ctx context.Context, request RecoverRequest) (Changed, error) {
	return do(ctx, c, route.RecoverPassword, request)
}

// DisablePassword sets a password that nobody learns, and ends the account's tokens.
func (c *Client) DisablePassword(ctx context.Context, request DisableRequest) (Changed, error) {
	return do(ctx, c, route.DisablePassword, request)
}

// VerifyPassword checks a login. An unknown user is a [Mismatch] too.
func (c *Client) VerifyPassword(ctx context.Context, request VerifyPasswordRequest) (PasswordVerified, error) {
	answer, err := do(ctx, c, route.VerifyPassword, request)
	return answer, verified(answer.Valid, err)
}

// PasswordStatus returns a user's version, targets, latest task and history.
func (c *Client) PasswordStatus(ctx context.Context, userID string) (PasswordStatus, error) {
	return do(ctx, c, route.PasswordStatus, UserRequest{UserID: userID})
}

// AuditPassword compares what each of a user's targets holds with the current password.
func (c *Client) AuditPassword(ctx context.Context, userID string) (Audit, error) {
	return do(ctx, c, route.AuditPassword, UserRequest{UserID: userID})
}

// EditUserTargets adds targets to a user's list, or removes some, and returns all that the user has.
func (c *Client) EditUserTargets(ctx context.Context, request EditTargetsRequest) (UserTargets, error) {
	return do(ctx, c, route.EditUserTargets, request)
}

// ImportPassword creates a user from a hash made elsewhere.
func (c *Client) ImportPassword(ctx context.Context, request ImportPasswordRequest) (PasswordImported, error) {
	return do(ctx, c, route.ImportPassword, request)
}

// ImportPasswords is ImportPassword for up to [MaxImportBatch] users. A nil error does
// not say that each was imported: read the results.
func (c *Client) ImportPasswords(ctx context.Context, request ImportPasswordsRequest) (PasswordsImported, error) {
	answer, err := do(ctx, c, route.ImportPasswords, request)
	if err == nil && len(answer.Results) != len(request.Users) {
		return PasswordsImported{}, errNotLockstep
	}
	return answer, err
}

// DeletePassword erases a user's hashes on this node, and on no target.
func (c *Client) DeletePassword(ctx context.Context, userID string) error {
	return errorOnly(do(ctx, c, route.DeletePassword, UserRequest{UserID: userID}))
}

// PutTarget creates a target, or replaces all of its settings.
func (c *Client) PutTarget(ctx context.Context, name string, request TargetRequest) (Target, error) {
	return doNamed(ctx, c, route.PutTarget, name, request)
}

// Target describes a target, without its secret.
func (c *Client) Target(ctx context.Context, name string) (Target, error) {
	return doNamed(ctx, c, route.GetTarget, name, wire.Empty{})
}

// ListTargets describes every target.
func (c *Client) ListTargets(ctx context.Context) (TargetList, error) {
	return do(ctx, c, route.ListTargets, wire.Empty{})
}

// CheckTarget tests a target without changing any user. A failed check is not an
// error: look at its OK.
func (c *Client) CheckTarget(ctx context.Context, name string) (TargetCheck, error) {
	return doNamed(ctx, c, route.CheckTarget, name, wire.Empty{})
}

// ScanTarget starts a scan, in place of one that is under way. [Client.Target] shows its progress as
// Scan, and its result as LastScan.
func (c *Client) ScanTarget(ctx context.Context, name string) (Target, error) {
	return doNamed(ctx, c, route.ScanTarget, name, wire.Empty{})
}

// DeleteTarget removes a target, also from its users' lists.
func (c *Client) DeleteTarget(ctx context.Context, name string) error {
	return errorOnly(doNamed(ctx, c, route.DeleteTarget, name, wire.Empty{}))
}

// PutSource creates or replaces a sender of deltas. Without a Secret, a lost answer
// is not retried, because a second would lack a secret that the first generated.
func (c *Client) PutSource(ctx context.Context, name string, request SourceRequest) (Source, error) {
	return doWith(ctx, c, route.PutSource, name, request, call{once: request.Secret == nil})
}

// ListSources describes every source.
func (c *Client) ListSources(ctx context.Context) (SourceList, error) {
	return do(ctx, c, route.ListSources, wire.Empty{})
}

// DeleteSource removes a source.
func (c *Client) DeleteSource(ctx context.Context, name string) error {
	return errorOnly(doNamed(ctx, c, route.DeleteSource, name, wire.Empty{}))
}

// CreateKey makes an API key. No later call shows its secret.
func (c *Client) CreateKey(ctx context.Context, request CreateKeyRequest) (APIKey, error) {
	return do(ctx, c, route.CreateKey, request)
}

// ListKeys describes every API key.
func (c *Client) ListKeys(ctx context.Context) (KeyList, error) {
	return do(ctx, c, route.ListKeys, wire.Empty{})
}

// WhoAmI describes the client's own API key. Any key may ask.
func (c *Client) WhoAmI(ctx context.Context) (APIKey, error) {
	return do(ctx, c, route.WhoAmI, wire.Empty{})
}

// DeleteKey removes an API key, which stops working within 30 seconds.
func (c *Client) DeleteKey(ctx context.Context, name string) error {
	return errorOnly(doNamed(ctx, c, route.DeleteKey, name, wire.Empty{}))
}

// Health returns nil if the deployment serves.
func (c *Client) Health(ctx context.Context) error {
	return errorOnly(do(ctx, c, route.Health, wire.Empty{}))
}
