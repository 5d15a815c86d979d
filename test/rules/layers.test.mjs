// The shape of the source: dependencies point one way, and the two languages agree on their numbers.
import { globSync, readFileSync } from 'node:fs'
import { posix } from 'node:path'
import { describe, expect, test } from 'vitest'
import { packageRoot } from '../support/index.mjs'

const read = (file) => readFileSync(`${packageRoot}/${file}`, 'utf8')
const list = (pattern) =>
  globSync(pattern, { cwd: packageRoot }).map((file) => file.replaceAll('\\', '/'))

// Lowest first. A file may use its own layer and those before it.
const LANGUAGES = {
  lib: {
    layers: 'base addon space diagnostics wait locks signals data region index.ts cli stores',
    files: list('lib/**/*.ts'),
    uses: /(?:from |import\(|require\(|declare module )'(\.[^']*)(?<!\.json)'/g,
    suffix: '.ts',
  },
  native: {
    layers: 'base os core/space core/wait core/primitives core/map core/recovery binding',
    files: list('native/**/*.{h,cc}'),
    uses: /#include "([^"]*)"/g,
    suffix: '',
  },
}

describe.for(Object.entries(LANGUAGES))('%s/', ([root, { layers, files, uses, suffix }]) => {
  const layerOf = (file) =>
    layers.split(' ').findIndex((layer) => file.startsWith(`${root}/${layer}`))
  const usedBy = (file) =>
    Array.from(read(file).matchAll(uses), ([, path]) =>
      posix.join(posix.dirname(file), path + suffix),
    )

  test('no file uses a later layer', () => {
    expect(files.filter((file) => layerOf(file) < 0)).toEqual([])
    const edges = files.flatMap((file) => usedBy(file).map((used) => [file, used]))
    expect(edges.length).toBeGreaterThan(files.length)
    expect(edges.filter(([file, used]) => layerOf(used) > layerOf(file))).toEqual([])
  })

  // A header and its source are one module, so that calls count as well as types.
  test('no modules use each other in a circle', () => {
    const moduleOf = (file) => file.replace(/\.\w+$/, '')
    const modules = Map.groupBy(files, moduleOf)
    const finished = new Set()
    const visit = (module, path) => {
      expect(path, `a circle through ${module}`).not.toContain(module)
      if (finished.has(module)) return
      for (const used of modules.get(module).flatMap(usedBy).map(moduleOf))
        if (used !== module) visit(used, [...path, module])
      finished.add(module)
    }
    for (const module of modules.keys()) visit(module, [])
  })
})

describe('TypeScript and C++ have the same numbers for', () => {
  const [typescript, cpp] = Object.values(LANGUAGES).map(({ files }) =>
    files
      .map(read)
      .join('\n')
      .replace(/\/\/.*|\/\*[^]*?\*\//g, ''),
  )

  function membersOf(source, name) {
    const [, body] = new RegExp(`enum (?:class )?${name}\\b[^{;]*{([^}]*)}`).exec(source)
    let next = 0
    const members = body.matchAll(/(?:\bk)?([A-Z]\w*)(?: = (-?\d+))?/g)
    return Object.fromEntries(
      members.map(([, member, value = next]) => [member, (next = Number(value) + 1) - 1]),
    )
  }

  test.for(['Status', 'Mode', 'Release', 'Role'])('%s', (name) => {
    expect(membersOf(typescript, name)).toEqual(membersOf(cpp, name))
  })

  test('Kind', () => {
    const kinds = typescript.matchAll(/id: (\d+),\s+name: '(\w)(\w*)'/g)
    const ids = kinds.map(([, id, first, rest]) => [first.toUpperCase() + rest, Number(id)])
    expect(Object.fromEntries(ids)).toEqual(membersOf(cpp, 'Kind'))
  })
})
