package hash

import (
	"errors"
	"regexp"
)

// unsupportedForms are hashes that don't start with $scheme$ or {SCHEME}. Calling
// one plain text would send its owner looking for a leak. The first match counts.
var unsupportedForms = []struct {
	form *regexp.Regexp
	name string
}{
	{regexp.MustCompile(`^(argon2|bcrypt|bcrypt_sha256|scrypt|md5|sha1|crypt|unsalted_md5|unsalted_sha1)\$.*\$`), "a hash of Django's other than PBKDF2"},
	{regexp.MustCompile(`^(scrypt|pbkdf2):.+\$`), "a hash of Werkzeug's"},
	{regexp.MustCompile(`^AQAAAA[A-Za-z0-9+/]{50,}=*$|^A[A-P][A-Za-z0-9+/]{64}==$`), "a hash of ASP.NET Identity's"},
	{regexp.MustCompile(`^\*[0-9A-F]{40}$`), "a hash of MySQL's"},
	{regexp.MustCompile(`^SCRAM-SHA-\d+\$|^md5[0-9a-f]{32}$`), "a hash of PostgreSQL's"},
	{regexp.MustCompile(`^_[./A-Za-z0-9]{19}$`), "extended DES crypt"},
	{regexp.MustCompile(`^(0x|\\x)?[0-9A-Fa-f]{32,}([:$.].*)?$`), "a digest in hex with no scheme"},
	{regexp.MustCompile(`^[A-Za-z0-9+/]{22}==$|^[A-Za-z0-9+/]{27}=$|^[A-Za-z0-9+/]{43,}=*$`), "a digest in base64 with no scheme"},
	{regexp.MustCompile(`^[^!*].*[$:][A-Za-z0-9+/._-]{22,}=*([$:].*)?$`), "another product's hash"},
}

var desCryptForm = regexp.MustCompile(`^[./A-Za-z0-9]{13}$`)

// withoutScheme says what text is that names no scheme.
func withoutScheme(text string) error {
	for _, u := range unsupportedForms {
		if u.form.MatchString(text) {
			return errors.New("it looks like " + u.name + ", which is not supported")
		}
	}
	switch {
	case text == "x":
		return errors.New("it is x, which means that the hash is in /etc/shadow")
	case text != "" && (text[0] == '!' || text[0] == '*'):
		return errors.New("it starts with ! or *, the mark of a locked account")
	case desCryptForm.MatchString(text):
		return errors.New("it is plain text or DES crypt, which reads only 8 characters of a password; neither is supported")
	}
	return errors.New("it names no scheme, as $argon2id$, $2b$, {SSHA} or sha256: do; it may be plain text")
}
