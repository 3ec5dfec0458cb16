# For verl's actor_rollout_ref.rollout.agent.agent_loop_config_path.
# It also takes `url`, `token` and `max_reply_tokens`.
- name: forgerl
  _target_: forgerl.verl.ForgeRLAgentLoop
