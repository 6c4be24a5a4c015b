package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"queqiao/cmd/queqiao/backup"
	"queqiao/cmd/queqiao/datadir"
	"queqiao/cmd/queqiao/node"
)

func backupCommand() *cobra.Command {
	var withoutKey bool
	cmd := newCommand("backup FILE", "Save the database and endpoints' folders to a new file, whether or not Queqiao is running",
		func(ctx context.Context, o *node.Options, args []string) error {
			hasKey, err := backup.Create(ctx, backupTarget(o), args[0], !withoutKey)
			if err != nil {
				return err
			}
			advice := "It does not hold the secret key, without which it is of no use: keep that too."
			if hasKey {
				advice = "It holds the secret key, so keep it as safe as a password."
			}
			fmt.Fprintf(o.Stdout, "Saved %s. %s\n", args[0], advice)
			return nil
		}, dataDirFlag, foldersFlag, databaseURLFlag, privateDatabaseFlags)
	cmd.Flags().BoolVar(&withoutKey, "without-key", false, "leave out the data directory's secret key")
	return cmd
}

func restoreCommand() *cobra.Command {
	return newCommand("restore FILE", "Load a backup into a new data directory or an empty database",
		func(ctx context.Context, o *node.Options, args []string) error {
			hasKey, err := backup.Restore(ctx, backupTarget(o), args[0])
			if err != nil {
				return err
			}
			advice := "Start Queqiao with the --secret-key that it had then."
			if hasKey {
				advice = "Its secret key is in the data directory."
			}
			fmt.Fprintf(o.Stdout, "Restored %s. %s\n", args[0], advice)
			return nil
		}, dataDirFlag, foldersFlag, databaseURLFlag, privateDatabaseFlags)
}

func backupTarget(o *node.Options) backup.Target {
	return backup.Target{
		DataDir: datadir.Dir(o.DataDir), FoldersDir: o.FoldersDir, DatabaseURL: o.DatabaseURL, Postgres: o.PrivateDatabase(o.NewLog()),
	}
}

func rotateKeyCommand() *cobra.Command {
	return newCommand("rotate-key", "Replace the generated secret key in the data directory",
		func(_ context.Context, o *node.Options, _ []string) error {
			if err := datadir.Dir(o.DataDir).RotateSecretKey(); err != nil {
				return err
			}
			fmt.Fprintln(o.Stdout, "Made a new secret key. When serve next starts, it encrypts everything with that.")
			return nil
		}, dataDirFlag)
}
