package bulkimport

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"unicode"

	"github.com/lockstep/lockstep/shared/client"
	"github.com/lockstep/lockstep/shared/contract/field"
	"github.com/lockstep/lockstep/shared/password/hash"
)

// Password is one user of a file.
type Password = client.ImportPasswordRequest

var passwordSchema = schema{
	id:           named("userId", "username"),
	needsOne:     []column{named("hash")},
	optional:     []column{named("targets")},
	isCredential: func(text string) bool { return hash.ValidateStored(strings.TrimLeft(text, "!")) == nil },
	checkUnused:  checkConfirmed,
}

// checkConfirmed reads Supabase's mark. Anyone can sign up under an address that is not theirs.
func checkConfirmed(cell attribute, _ record) error {
	if fold(cell.name) == "emailconfirmedat" && nullValue().MatchString(strings.ToLower(cell.value)) {
		return fmt.Errorf("%.40q is empty, so this sign-up was never confirmed, and an import would open it", cell.name)
	}
	return nil
}

// ReadPasswords reads CSV, htpasswd, LDIF, or an export of Keycloak's or Auth0's.
// Its error is about the whole file.
func ReadPasswords(file io.Reader, options Options) (*File[Password], error) {
	l := newLines(file)
	f, err := openPasswords(l, options)
	if err == nil {
		err = options.checkApplies(f.Format)
	}
	if err != nil {
		return nil, cmp.Or(l.failure(), err)
	}
	f.Rows = firstOfEachUser(convert(f.Rows, func(p Password) (Password, error) {
		// A directory is exported as LDIF, or as CSV. A {SCHEME} in any other file is that product's own.
		p.NotFromDirectory = strings.HasPrefix(p.Hash, "{") && f.Format != LDIF && f.Format != CSV
		return checkPassword(p)
	}))
	return countCaveats(f), nil
}

func openPasswords(l *lines, options Options) (*File[Password], error) {
	switch {
	case options.isJSON(l):
		return fromExport(l, options, user.password, func(p *Password, id string) { p.UserID = id })
	case options.isXML(l):
		return nil, errors.New("it is XML; if it is a PSKC container, use `import authenticators`")
	}
	if err := checkText(l); err != nil {
		return nil, err
	}
	s := passwordSchema.withIDField(options.IDField).withHashField(options.HashField)
	is := func(format Format, sign func(string) bool) bool {
		return options.Format == format || options.Format == Auto && startsWith(l, sign)
	}
	if t := findTable(l, s); options.Format == CSV || options.Format == Auto && t != nil {
		return fromTable(t, s, options.checker(), passwordOfRecord)
	}
	switch {
	case is(LDIF, isLDIF):
		return &File[Password]{Format: LDIF, failure: l.failure, Notes: ldifNotes(l), Rows: ldifRows(l, cmp.Or(options.IDField, "uid"), options.checker())}, nil
	case is(Htpasswd, isHtpasswd):
		return &File[Password]{Format: Htpasswd, failure: l.failure, Rows: htpasswdRows(l, options.checker())}, nil
	}
	return nil, unknownFormat(l, "no LDIF entry, and no user:hash line with a supported hash; --id-field and --hash-field name other columns", s)
}

func passwordOfRecord(r record) (Password, error) {
	p := Password{UserID: r["userId"], Hash: r["hash"]}
	if nullValue().MatchString(strings.ToLower(p.Hash)) { // A user who logs in elsewhere.
		p.Hash = ""
	}
	for name := range strings.FieldsFuncSeq(r["targets"], func(r rune) bool { return unicode.IsSpace(r) || r == ',' || r == ';' }) {
		if err := field.Name("each of targets", name); err != nil {
			return p, err
		}
		p.Targets = append(p.Targets, strings.Clone(name))
	}
	return p, nil
}

func checkPassword(p Password) (Password, error) {
	if err := cmp.Or(checkID("userId", &p.UserID), hash.CheckField("hash", p.Hash, hash.ValidateImport)); err != nil {
		return Password{}, err
	}
	// Many rows are held at a time, and a part of a line would keep all of it in memory.
	p.UserID, p.Hash = strings.Clone(p.UserID), strings.Clone(p.Hash)
	return p, nil
}

// firstOfEachUser refuses a user's later rows. Rows are sent in parallel, so
// otherwise chance would choose among their hashes.
func firstOfEachUser(rows iter.Seq[Row[Password]]) iter.Seq[Row[Password]] {
	return func(yield func(Row[Password]) bool) {
		firstLines := map[[16]byte]int{}
		for row := range rows {
			if row.Err == nil && row.leftOut == "" {
				sum := sha256.Sum256([]byte(row.Request.UserID))
				if line, seen := firstLines[[16]byte(sum[:])]; seen {
					row.Err = fmt.Errorf("line %d has the same user, and is the one that counts", line)
				} else {
					firstLines[[16]byte(sum[:])] = row.Line
				}
			}
			if !yield(row) {
				return
			}
		}
	}
}
