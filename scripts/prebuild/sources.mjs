// What there is to compile, from binding.gyp.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { root } from './store.mjs'

export const [gyp] = JSON.parse(readFileSync(join(root, 'binding.gyp'), 'utf8')).targets

/** @type {(os: string) => { sources: string[], ldflags?: string[], libraries?: string[] }} */
export const systemOf = (os) => gyp.conditions.find(([condition]) => condition === `OS=='${os}'`)[1]

/**
 * C++ that includes all of `sources`. Most of a file's compile time goes on its headers, so this
 * builds several times faster than they do one by one.
 * @type {(sources: string[]) => string}
 */
export const unite = (sources) => sources.map((source) => `#include "${source}"\n`).join('')

/**
 * The files, by name, of a node-gyp project that builds the addon from united sources.
 * @param {string} toRoot The way from the project's folder to the package's.
 * @returns {Map<string, string>}
 */
export function unitedProject(toRoot) {
  const files = new Map()
  /** @type {(name: string, sources: string[]) => string[]} */
  function unitedAs(name, sources) {
    files.set(name, unite(sources.map((source) => `${toRoot}/${source}`)))
    return [name]
  }
  const conditions = gyp.conditions.map(([condition, system]) => {
    const [, os] = /'(\w+)'/.exec(condition)
    return [condition, { ...system, sources: unitedAs(`${os}.cc`, system.sources) }]
  })
  const targets = [{ ...gyp, sources: unitedAs('portable.cc', gyp.sources), conditions }]
  return files.set('binding.gyp', JSON.stringify({ targets }, null, 2))
}

/**
 * Writes the node-gyp project that the tarball has in place of binding.gyp. `npm ci` compiles any
 * package with a binding.gyp at its root, even one that says `"gypfile": false`.
 * @returns {string} The project's folder.
 */
export function writeSourceProject() {
  const folder = join(root, 'dist', 'source')
  mkdirSync(folder, { recursive: true })
  for (const [name, text] of unitedProject('../..')) writeFileSync(join(folder, name), text)
  return folder
}
