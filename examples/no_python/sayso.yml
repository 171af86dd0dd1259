# An agent with no Python: pip install mcp-server-git, then REPOSITORY=/path/to/checkout sayso dev sayso.yml
agents:
  git:
    model: gpt-5.5
    instructions: You look after one git repository.
    approvers: ["@sre"]
    mcp:
      git:
        command: [mcp-server-git, --repository, "${REPOSITORY}"]
        read_only: [git_status, git_log, git_show, "git_diff*"]
    rules:
      - {action: forbid, tools: git_reset, reason: Nobody resets this repository.}
      - {action: allow, tools: git_create_branch, when: "args.branch_name.startsWith('agent/')"}
