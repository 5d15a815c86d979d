import { existsSync, globSync, readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect, test } from 'vitest'
import { packageRoot } from '../support/index.mjs'

const pages = globSync(['*.md', '{bench,examples,test/model}/README.md', 'docs/**/*.md'], {
  cwd: packageRoot,
})

const proseOf = (path) => readFileSync(path, 'utf8').replace(/^ *```.*?^ *```/gms, '')

/** The anchors that GitHub gives to a page's headings. */
const anchorsOf = (path) =>
  Array.from(proseOf(path).matchAll(/^#+ (.*)/gm), ([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  )

test.for(pages)('the links of %s lead somewhere', (page) => {
  const path = join(packageRoot, page)
  const links = Array.from(proseOf(path).matchAll(/\]\((?!\w+:)([^)]+)\)/g), ([, link]) => link)
  const broken = links.filter((link) => {
    const [file, anchor] = link.split('#')
    const target = file ? join(dirname(path), file) : path
    return !existsSync(target) || (anchor && !anchorsOf(target).includes(anchor))
  })
  expect(broken).toEqual([])
})
