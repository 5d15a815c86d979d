const { env } = process

module.exports = {
  apps: [
    {
      name: 'shop',
      script: 'server.mjs',
      cwd: __dirname,
      exec_mode: 'cluster',
      instances: 3,
      wait_ready: true,
      env: {
        UPSTREAM_URL: env.UPSTREAM_URL ?? 'http://127.0.0.1:4000',
        UPSTREAM_BOUND: env.UPSTREAM_BOUND ?? '4',
      },
    },
  ],
}
