require('./cases.cjs')({
  describe,
  test,
  expect,
  afterEach,
  async load() {
    jest.resetModules()
    return require('shmsync')
  },
  reloads: true,
  fakeTimers: {
    modern: () => jest.useFakeTimers(),
    legacy: () => jest.useFakeTimers({ legacyFakeTimers: true }),
  },
  realTimers: () => jest.useRealTimers(),
})
