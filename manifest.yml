display_information:
  name: Sayso
  description: Nothing runs without your say-so. Approve, edit or deny what an AI agent wants to do.
features:
  bot_user:
    display_name: sayso
  app_home:
    home_tab_enabled: true
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
  slash_commands:
    - command: /sayso
      description: List, show and stop an agent's calls
      usage_hint: pending | show | history | cancel | grants | freeze | unfreeze | help
      should_escape: true
oauth_config:
  scopes:
    bot:
      - app_mentions:read
      - chat:write
      - commands
      # Who is a full member, and who is in an approver group.
      - users:read
      - usergroups:read
      # Whether a channel is shared or private, and who may see its calls.
      - channels:read
      - groups:read
      # Direct messages, and finding a post whose answer was lost, so that it is not sent twice.
      - im:history
      - im:write
      - channels:history
      - groups:history
settings:
  event_subscriptions:
    bot_events:
      - app_mention
      - app_home_opened
      - message.im
  interactivity:
    is_enabled: true
  socket_mode_enabled: true
  org_deploy_enabled: false
  token_rotation_enabled: false
