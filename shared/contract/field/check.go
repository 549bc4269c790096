package field

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/lockstep/lockstep/shared/contract/problem"
)

// Check validates a request by the tags that package wire describes, and returns
// the error of the first field that breaks them. It brings IDs to NFC in *request,
// but writes through none of its pointers or slices, which the caller may share.
func Check[T any](request *T) error {
	fields := reflect.ValueOf(request).Elem()
	for _, r := range rulesOf(fields.Type()) {
		if err := r.check(fields.FieldByIndex(r.index)); err != nil {
			return err
		}
	}
	return nil
}

// rule is what the tags of one field say. The bounds on a string also apply to
// each string in a list.
type rule struct {
	index    []int
	name     string
	optional bool

	form Form
	enum []string
	// value bounds a number, length a string's bytes, and items a list.
	value, length, items bounds
}

type bounds struct{ lowest, highest int64 }

func (b bounds) contain(n int64) bool { return b.lowest <= n && n <= b.highest }

func (b bounds) String() string {
	switch {
	case b.highest == math.MaxInt64:
		return fmt.Sprintf("at least %d", b.lowest)
	case b.lowest == math.MinInt64:
		return fmt.Sprintf("at most %d", b.highest)
	case b.lowest == b.highest:
		return strconv.FormatInt(b.lowest, 10)
	}
	return fmt.Sprintf("from %d to %d", b.lowest, b.highest)
}

// ruleCache maps a reflect.Type to its []*rule.
var ruleCache sync.Map

func rulesOf(request reflect.Type) []*rule {
	if cached, ok := ruleCache.Load(request); ok {
		return cached.([]*rule)
	}
	var rules []*rule
	for _, f := range reflect.VisibleFields(request) {
		if !f.Anonymous {
			rules = append(rules, ruleOf(f))
		}
	}
	ruleCache.Store(request, rules)
	return rules
}

// ruleOf panics on a tag that is malformed.
func ruleOf(f reflect.StructField) *rule {
	schemaOnly := strings.Split(f.Tag.Get("schemaOnly"), ",")
	tag := func(key string) string {
		if slices.Contains(schemaOnly, key) {
			return ""
		}
		return f.Tag.Get(key)
	}
	number := func(key string, fallback int64) int64 {
		if tag(key) == "" {
			return fallback
		}
		n, err := strconv.ParseInt(tag(key), 10, 64)
		if err != nil {
			panic(fmt.Sprintf("field: the %s of %s: %v", key, f.Name, err))
		}
		return n
	}
	between := func(lowest, highest string) bounds {
		return bounds{number(lowest, math.MinInt64), number(highest, math.MaxInt64)}
	}
	name, options, _ := strings.Cut(tag("json"), ",")
	r := &rule{
		index: f.Index, name: name, optional: options == "omitzero", form: FormNamed(tag("form")),
		value: between("minimum", "maximum"), length: between("minLength", "maxLength"), items: between("minItems", "maxItems"),
	}
	if tag("query") != "" {
		r.name, r.optional = tag("query"), true
	}
	if tag("enum") != "" {
		r.enum = strings.Split(tag("enum"), ",")
	}
	return r
}

func (r *rule) check(field reflect.Value) error {
	value := reflect.Indirect(field)
	if !value.IsValid() || r.optional && field.IsZero() {
		return nil
	}
	switch value.Kind() {
	case reflect.Int, reflect.Int64:
		if !r.value.contain(value.Int()) {
			return r.refuse(field, "must be %s", r.value)
		}
	case reflect.String:
		return r.checkString(field, value.String())
	case reflect.Slice:
		return r.checkList(field)
	}
	return nil
}

// refuse says that the field is required if it was left out.
func (r *rule) refuse(field reflect.Value, format string, args ...any) error {
	if field.IsZero() {
		return problem.Invalid(r.name, "is required")
	}
	return problem.Invalid(r.name, format, args...)
}

func (r *rule) checkString(field reflect.Value, text string) error {
	switch {
	case r.enum != nil && !slices.Contains(r.enum, text):
		return problem.Invalid(r.name, "must be one of %s", strings.Join(r.enum, ", "))
	case !r.length.contain(int64(len(text))):
		return r.refuse(field, "must be %s bytes", r.length)
	case r.form.check == nil:
		return nil
	case text == "" && r.optional:
		return problem.Invalid(r.name, "must not be empty; leave it out instead")
	}
	normal, err := r.form.check(r.name, text)
	if err == nil && normal != text {
		if field.Kind() == reflect.Pointer {
			field.Set(reflect.New(field.Type().Elem()))
		}
		reflect.Indirect(field).SetString(normal)
	}
	return err
}

func (r *rule) checkList(list reflect.Value) error {
	if !r.items.contain(int64(list.Len())) {
		return r.refuse(list, "must be a list whose length is %s", r.items)
	}
	if list.Len() > 0 {
		list.Set(reflect.AppendSlice(reflect.Zero(list.Type()), list)) // A copy, to normalise.
	}
	for i := range list.Len() {
		item := list.Index(i)
		switch text := item.String(); {
		case r.enum != nil && !slices.Contains(r.enum, text):
			return problem.Invalid(r.name, "may list only %s", strings.Join(r.enum, ", "))
		case !r.length.contain(int64(len(text))):
			return problem.Invalid(r.name, "must list strings whose length is %s", r.length)
		case r.form.check != nil:
			normal, err := r.form.check(fmt.Sprintf("%s[%d]", r.name, i), text)
			if err != nil {
				return err
			}
			item.SetString(normal)
		}
	}
	return nil
}

// Or returns an optional field's value, or fallback if it was left out.
func Or[T any](value *T, fallback T) T {
	if value == nil {
		return fallback
	}
	return *value
}

// Optional returns an optional field that is left out if text is empty.
func Optional[T ~string](text T) *T {
	if text == "" {
		return nil
	}
	return &text
}
