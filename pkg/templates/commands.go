package templates

import v1 "queqiao/pkg/gen/queqiao/v1"

// ownFolder gives each endpoint a process and a folder of its own.
const ownFolder = "${endpoint.dir}"

func memory() Template {
	return Template{
		form: &v1.Template{
			Id: "memory", Name: "Memory", NameZh: "记忆",
			Description:   "Remembers people, things and facts. Each agent has a memory of its own. It runs as a command, and needs Node.js.",
			DescriptionZh: "记住人物、事物和事实，每个智能体各有一份记忆。以命令方式运行，需要 Node.js。",
		},
		build: func(map[string]string) *v1.Server {
			server := npx("@modelcontextprotocol/server-memory")
			server.Stdio.Env = map[string]string{"MEMORY_FILE_PATH": ownFolder + "/memory.jsonl"}
			return server
		},
	}
}

func filesystem() Template {
	return Template{
		form: &v1.Template{
			Id: "filesystem", Name: "Files", NameZh: "文件",
			Description:   "Reads and writes files. Each agent has a folder of its own. It runs as a command, and needs Node.js.",
			DescriptionZh: "读写文件，每个智能体各有一个文件夹。以命令方式运行，需要 Node.js。",
		},
		// It takes relative paths from the folder that it is given. Were that also its working directory,
		// npx would obey any .npmrc that an agent wrote there.
		build: func(map[string]string) *v1.Server { return npx("@modelcontextprotocol/server-filesystem", ownFolder) },
	}
}

// npx returns a server that runs an npm package.
func npx(args ...string) *v1.Server {
	return &v1.Server{Kind: v1.ServerKind_SERVER_KIND_STDIO, Stdio: &v1.StdioSource{Command: "npx", Args: append([]string{"-y"}, args...)}}
}
