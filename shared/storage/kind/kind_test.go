package kind

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/shared/storage/store"
)

var doubled = Declare("doubled", Edit(func(n *int, _ Gap) { *n *= 2 }), Nameless)

func TestAnIncompleteDeclarationStopsTheProgram(t *testing.T) {
	require.Panics(t, func() { Declare("a", nil, Nameless) }, "no restore rule")
	require.Panics(t, func() { Declare("b", Keep, "") }, "no erase rule")
	require.Panics(t, func() { Declare("doubled", Keep, Nameless) }, "a repeated prefix")
	require.Panics(t, func() { Declare("c#d", Keep, Nameless) }, "a prefix that no key can have")
	require.Len(t, All(), 1)
}

func TestARestoreAppliesTheKindsRule(t *testing.T) {
	item := Item{Key: doubled.Key("1", "a"), Body: []byte("21")}
	keep, err := Restore(&item, Gap{})
	require.NoError(t, err)
	require.True(t, keep)
	require.Equal(t, "42", string(item.Body))

	_, err = Restore(&Item{Key: item.Key, Body: []byte(`"secret"`)}, Gap{})
	require.EqualError(t, err, "record doubled#1 cannot be decoded as its kind")

	_, err = Restore(&Item{Key: store.Key{Partition: "double#1", Sort: "a"}}, Gap{})
	require.ErrorIs(t, err, ErrUnknown)
}
