package cmd

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
)

// releaseVersion is set by the linker in a release.
var releaseVersion string

// version names the build. Outside a release, Go derives it from the checkout's tag or commit.
func version() string {
	name, commit := releaseVersion, ""
	if info, ok := debug.ReadBuildInfo(); ok {
		name = cmp.Or(name, info.Main.Version)
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				commit = fmt.Sprintf("commit %.12s, ", setting.Value)
			}
		}
	}
	return fmt.Sprintf("%s (%s%s, %s/%s)", cmp.Or(name, "(devel)"), commit, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
