package openapi

import (
	"github.com/danielgtaylor/huma/v2"

	"github.com/lockstep/lockstep/shared/contract/wire"
	"github.com/lockstep/lockstep/shared/target"
	"github.com/lockstep/lockstep/shared/target/verifier"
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
