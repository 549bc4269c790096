package openapi

import (
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/target"
	"github.com/lockstep/lockstep/shared/target/verifier"
)

// refusedCombinations are the rules that span fields. They go under "not", which
// validators apply and generators pass over. A "oneOf" would turn each request
// into a union of unnamed types.
var refusedCombinations = map[reflect.Type][]*huma.Schema{
	reflect.TypeFor[wire.RefreshRequest](): {
		refuse("An option of codes, for a rotating token.", is("kind", wire.KindRotating), given("digits", "context", "maxAttempts", "maxRefreshes")),
		refuse("A code that lasts over a day.", not(is("kind", wire.KindRotating)),
			has("ttlSeconds", &huma.Schema{Type: huma.TypeInteger, ExclusiveMinimum: new(86_400.0)})),
	},
	reflect.TypeFor[wire.RevokeRequest](): {
		refuse("Both purpose and all.", given("purpose"), is("all", true)),
		refuse("Neither purpose nor all.", not(given("purpose")), not(is("all", true))),
	},
	reflect.TypeFor[wire.UnlockRequest](): {
		refuse("A purpose for anything but a token.", given("purpose"), not(is("kind", "token"))),
	},
	reflect.TypeFor[wire.EnrollRequest](): {periodForHOTP},
	reflect.TypeFor[wire.ImportAuthenticatorRequest](): {
		refuse("Both uri and secret.", given("uri"), given("secret")),
		refuse("Neither uri nor secret.", not(given("uri", "secret"))),
		refuse("A type that differs from the URI's.", anyOf(allOf(is("type", wire.TypeTOTP), hotpURI), allOf(is("type", wire.TypeHOTP), given("uri"), not(hotpURI)))),
		refuse("A period for HOTP.", given("period"), anyOf(is("type", wire.TypeHOTP), hotpURI)),
		refuse("A counter for TOTP.", given("counter"), not(anyOf(is("type", wire.TypeHOTP), hotpURI))),
	},
	reflect.TypeFor[wire.RetryRequest](): {
		refuse("Targets without force.", given("targets"), not(is("force", true))),
	},
	reflect.TypeFor[wire.TargetRequest](): refusedTargets(),
}

var (
	periodForHOTP = refuse("A period for HOTP.", given("period"), is("type", wire.TypeHOTP))
	hotpURI       = matches("uri", `^[^/]*//[Hh]`)
)

func refusedTargets() []*huma.Schema {
	const (
		host     = `[^\s/?#@]+`
		user     = `[^\s/?#@:]+@`
		database = `(?:/[^?#]*)?`
	)
	var (
		webhook, ldap = is("type", wire.TargetWebhook), is("type", wire.TargetLDAP)
		loopback      = matches("url", `^[^/]*//(?:`+user+`)?(?:`+anyCase("localhost")+`|127(?:\.[0-9]+){3}|\[::1\])(?:[:/?]|$)`)
		plain         = allOf(not(is("startTls", true)), anyOf(
			matches("url", `^(?:`+anyCase("http")+`|`+anyCase("ldap")+`|`+anyCase("redis")+`):`),
			allOf(not(webhook), matches("url", `\?(?:sslmode=disable|tls=false)$`))))
	)
	ofType := func(kind wire.TargetType, url string) *huma.Schema {
		return refuse("A url or hashFormat that is not for "+string(kind)+".", is("type", kind),
			anyOf(not(matches("url", url)), allOf(filled("hashFormat"), not(is("hashFormat", target.Formats(kind)...)))))
	}
	return []*huma.Schema{
		ofType(wire.TargetWebhook, `^`+anyCase("http")+`[Ss]?://`+host+`(?:[/?][^#]*)?$`),
		ofType(wire.TargetLDAP, `^`+anyCase("ldap")+`[Ss]?://`+host+`/?$`),
		ofType(wire.TargetPostgres, `^`+anyCase("postgres")+`(?:[Qq][Ll])?://`+user+host+database+`(?:\?sslmode=(?:verify-full|require|disable))?$`),
		ofType(wire.TargetMySQL, `^(?:`+anyCase("mysql")+`|`+anyCase("mariadb")+`)://`+user+host+database+`(?:\?tls=(?:true|false))?$`),
		ofType(wire.TargetRedis, `^`+anyCase("redis")+`[Ss]?://(?:`+user+`)?`+host+`(?:/0?)?$`),
		refuse("A format that MariaDB lacks.", matches("url", `^`+anyCase("mariadb")+`:`), is("hashFormat", verifier.CachingSHA2)),

		refuse("No accounts, for anything but a webhook.", not(webhook), not(given("accounts"))),
		refuse("An option of ldap, for another type.", not(ldap), anyOf(filled("bindDn"), filled("dnTemplate"), is("startTls", true))),
		refuse("An option of mysql, for another type.", not(is("type", wire.TargetMySQL)), filled("accountHost")),
		refuse("An option of redis, for another type.", not(is("type", wire.TargetRedis)), filled("persist")),
		refuse("ldap without bindDn or dnTemplate.", ldap, not(allOf(filled("bindDn"), filled("dnTemplate")))),
		refuse("ldap with an empty secret.", ldap, is("secret", "")),
		refuse("A webhook's secret that is not whsec_ and the base64 of 24 to 64 bytes.", webhook, given("secret"), not(matches("secret", signingSecret))),

		refuse("startTls with ldaps.", is("startTls", true), matches("url", `^`+anyCase("ldaps")+`:`)),
		refuse("No TLS off loopback, without allowInsecure.", plain, not(loopback), not(is("allowInsecure", true))),
		refuse("A caCertificate without TLS.", plain, filled("caCertificate")),
	}
}

// refuse names a combination, in which all the conditions hold.
func refuse(description string, conditions ...*huma.Schema) *huma.Schema {
	return &huma.Schema{Description: description, AllOf: conditions}
}

func has(field string, value *huma.Schema) *huma.Schema {
	return &huma.Schema{Required: []string{field}, Properties: map[string]*huma.Schema{field: value}}
}

func is[T any](field string, values ...T) *huma.Schema {
	return has(field, &huma.Schema{Enum: enum(values...)})
}

func matches(field, pattern string) *huma.Schema {
	return has(field, &huma.Schema{Type: huma.TypeString, Pattern: pattern})
}

// given holds if any of the fields is there and not null.
func given(fields ...string) *huma.Schema {
	var each []*huma.Schema
	for _, field := range fields {
		each = append(each, has(field, not(&huma.Schema{Type: "null"})))
	}
	return anyOf(each...)
}

// filled is given for a string that counts as left out when it is empty.
func filled(field string) *huma.Schema {
	return has(field, &huma.Schema{Type: huma.TypeString, MinLength: new(1)})
}

func not(condition *huma.Schema) *huma.Schema       { return &huma.Schema{Not: condition} }
func allOf(conditions ...*huma.Schema) *huma.Schema { return &huma.Schema{AllOf: conditions} }

func anyOf(conditions ...*huma.Schema) *huma.Schema {
	if len(conditions) == 1 {
		return conditions[0]
	}
	return &huma.Schema{AnyOf: conditions}
}
