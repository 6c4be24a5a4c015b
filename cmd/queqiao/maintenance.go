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
	cmd := newCommand("backup FILE", tr("Save the database and endpoints' folders to a new file, whether or not Queqiao is running",
		"把数据库和接入点的目录备份到新文件，鹊桥运行与否均可"),
		func(ctx context.Context, o *node.Options, args []string) error {
			hasKey, err := backup.Create(ctx, backupTarget(o), args[0], !withoutKey)
			if err != nil {
				return err
			}
			advice := tr("It does not hold the secret key, without which it is of no use: keep that too.", "备份中不含加密密钥，没有密钥就无法使用，请一并保管好。")
			if hasKey {
				advice = tr("It holds the secret key, so keep it as safe as a password.", "备份中含有加密密钥，请像密码一样妥善保管。")
			}
			fmt.Fprintf(o.Stdout, tr("Saved %s. %s\n", "已保存 %s。%s\n"), args[0], advice)
			return nil
		}, dataDirFlag, foldersFlag, databaseURLFlag, privateDatabaseFlags)
	cmd.Flags().BoolVar(&withoutKey, "without-key", false, tr("leave out the data directory's secret key", "不备份数据目录中的加密密钥"))
	return cmd
}

func restoreCommand() *cobra.Command {
	return newCommand("restore FILE", tr("Load a backup into a new data directory or an empty database", "把备份恢复到新的数据目录或空数据库"),
		func(ctx context.Context, o *node.Options, args []string) error {
			hasKey, err := backup.Restore(ctx, backupTarget(o), args[0])
			if err != nil {
				return err
			}
			advice := tr("Start Queqiao with the --secret-key that it had then.", "启动鹊桥时，请使用备份时的 --secret-key。")
			if hasKey {
				advice = tr("Its secret key is in the data directory.", "加密密钥已放入数据目录。")
			}
			fmt.Fprintf(o.Stdout, tr("Restored %s. %s\n", "已恢复 %s。%s\n"), args[0], advice)
			return nil
		}, dataDirFlag, foldersFlag, databaseURLFlag, privateDatabaseFlags)
}

func backupTarget(o *node.Options) backup.Target {
	return backup.Target{
		DataDir: datadir.Dir(o.DataDir), FoldersDir: o.FoldersDir, DatabaseURL: o.DatabaseURL, Postgres: o.PrivateDatabase(o.NewLog()),
	}
}

func rotateKeyCommand() *cobra.Command {
	return newCommand("rotate-key", tr("Replace the generated secret key in the data directory", "更换数据目录中自动生成的加密密钥"),
		func(_ context.Context, o *node.Options, _ []string) error {
			if err := datadir.Dir(o.DataDir).RotateSecretKey(); err != nil {
				return err
			}
			fmt.Fprintln(o.Stdout, tr("Made a new secret key. When serve next starts, it encrypts everything with that.",
				"已生成新的加密密钥。serve 下次启动时会用它重新加密全部内容。"))
			return nil
		}, dataDirFlag)
}
