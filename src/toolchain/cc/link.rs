//! Combining a build's objects: into a program, an archive, or the object of a device link.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use super::linker::{Contents, Link};
use super::{Build, Language, Product};
use crate::toolchain::host::HostTool;
use crate::toolchain::libraries::{self, Library};
use crate::toolchain::{Result, at, guest_lib, stand_in, tool};

/// What nvcc adds to every link, after the device runtime.
const LIBRARIES: [&str; 4] = ["-lcudart_static", "-lrt", "-lpthread", "-ldl"];

impl Build<'_> {
    /// Makes the product from `objects`, and returns the libraries that it has read.
    pub(super) fn combine(&self, objects: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
        let invocation = &self.invocation;
        let output = self.output_for(Path::new("")).unwrap_or_default();
        if invocation.product == Product::Archive {
            return self.archive(&objects, &output).map(|()| Vec::new());
        }
        let (device_code, objects): (Vec<_>, Vec<_>) =
            objects.into_iter().partition(|file| invocation.language_of(file) == Some(Language::DeviceCode));
        let mut words: Vec<OsString> = objects.iter().map(OsString::from).collect();
        words.extend(self.nvidias_libraries()?.into_iter().chain(self.users_libraries()));
        let link = Link::new(self.toolchain, words.clone());
        let files = &link.files;
        let with_device_code = files.iter().filter(|file| file.contents.contains(Contents::DEVICE_CODE));
        let for_nvlink: Vec<PathBuf> =
            with_device_code.map(|file| file.path.clone()).chain(device_code.clone()).collect();
        let libraries = files.iter().map(|file| file.path.clone()).filter(|file| !objects.contains(file));
        let libraries = libraries.chain(link.system_libraries()).collect();

        if invocation.product == Product::DeviceLink {
            let inputs = if for_nvlink.is_empty() { &objects } else { &for_nvlink };
            return self.link_device_code(inputs, invocation.linked_form, &output).map(|()| libraries);
        }
        let is_relocatable = invocation.relocatable && invocation.dry_run
            || !device_code.is_empty()
            || files.iter().any(|file| file.contents.contains(Contents::RELOCATABLE_DEVICE_CODE));
        if is_relocatable && !invocation.skips_device_link {
            let linked = self.new_folder()?.join("device_link.o");
            self.link_device_code(if invocation.dry_run { &objects } else { &for_nvlink }, None, &linked)?;
            words.insert(0, linked.into());
        }
        self.link_host_code(link, words, is_relocatable, &output)?;
        Ok(libraries)
    }

    fn archive(&self, objects: &[PathBuf], output: &Path) -> Result<()> {
        // `ar` would add to an archive that is there.
        let draft = self.new_folder()?.join("draft.a");
        self.execute(self.toolchain.host.command(HostTool::Ar).arg("qcsD").arg(&draft).arg("--").args(objects))?;
        if self.invocation.dry_run { Ok(()) } else { fs::copy(&draft, output).map(drop).map_err(at(output)) }
    }

    /// The options that lead to NVIDIA's libraries, if the user names one. They come before the user's own folders, whose
    /// copies would need a real driver. With the run path, a program that is started natively can say how it should be run.
    fn nvidias_libraries(&self) -> Result<Vec<OsString>> {
        let mut names = self.invocation.link.iter().filter_map(|word| word.to_str()?.rsplit_once("-l"));
        let is_wanted = !self.invocation.is_32_bit && names.any(|(_, name)| Library::is_offered(name));
        let Some(installed) = self.toolchain.libraries.as_ref().filter(|_| is_wanted) else { return Ok(Vec::new()) };
        let folder = libraries::folder(self.toolchain, installed)?;
        Ok(vec![tool::attached("-L", &folder), "-Xlinker".into(), tool::attached("-rpath=", &folder)])
    }

    /// The user's options for the link, with CUDA's libraries left to ours, which are linked in as nvcc's runtime is.
    fn users_libraries(&self) -> impl Iterator<Item = OsString> {
        let mut before: &[u8] = b"";
        self.invocation.link.iter().filter_map(move |word| {
            match (std::mem::replace(&mut before, word.as_encoded_bytes()), word.to_str()) {
                (b"-Xlinker", _) => Some(word.clone()),
                (_, Some("-lcuda" | "-lcudart" | "-lcudart_static" | "-lcudadevrt")) => None,
                (_, Some("-lnvToolsExt")) => Some("-l:libnvToolsExt.a".into()),
                (_, Some("-lnvidia-ml")) => Some("-l:libnvidia-ml.a".into()),
                _ => Some(word.clone()),
            }
        })
    }

    /// `link` is that of the user's own words alone.
    fn link_host_code(&self, link: Link, inputs: Vec<OsString>, is_relocatable: bool, output: &Path) -> Result<()> {
        let invocation = &self.invocation;
        // A build system repeats the link that -v shows, for programs of any kind.
        let with_device_runtime = self.has_nvcc() && (is_relocatable || invocation.verbose);
        let mut words: Vec<OsString> = vec![tool::width_flag(invocation.width()).into()];
        words.extend(invocation.host.iter().chain(&invocation.level).cloned());
        // Our folders come first, so that their libraries are taken for NVIDIA's.
        words.extend(self.runtime_folders(with_device_runtime)?);
        words.push("-Wl,--start-group".into());
        words.extend(inputs);
        words.extend(with_device_runtime.then_some("-lcudadevrt").into_iter().chain(LIBRARIES).map(OsString::from));
        words.extend(["-Wl,--end-group".into(), "-o".into(), output.into()]);

        if let Some(compiler) = self.compiler.filter(|_| invocation.verbose) {
            let linker = stand_in::folder(self.toolchain, compiler)?.join(stand_in::LINKER);
            self.show(&tool::shell_line(std::iter::once(linker.into()).chain(words.iter().cloned())));
        }
        if invocation.dry_run {
            return Ok(());
        }
        // A system with no C++ compiler can still link C.
        let has_gxx = tool::find(self.toolchain.host.path(HostTool::Gxx)).is_some();
        let is_c = |input: &PathBuf| matches!(invocation.language_of(input), Some(Language::C | Language::Assembly));
        let driver = if !has_gxx && invocation.inputs.iter().all(is_c) { HostTool::Gcc } else { HostTool::Gxx };
        link.with_words(words).run(driver, self.console)
    }

    /// The `-L` options that lead to our runtime.
    pub(super) fn runtime_folders(&self, with_device_runtime: bool) -> Result<Vec<OsString>> {
        let (toolchain, width) = (self.toolchain, self.invocation.width());
        let folders = match self.compiler {
            Some(compiler) if self.invocation.verbose && !self.invocation.is_32_bit => {
                vec![stand_in::folder(toolchain, compiler)?.join("lib64")]
            }
            Some(compiler) if with_device_runtime && self.has_nvcc() => {
                vec![
                    guest_lib::static_libraries(toolchain, width)?,
                    guest_lib::device_runtime(toolchain, compiler, width)?,
                ]
            }
            _ => vec![guest_lib::static_libraries(toolchain, width)?],
        };
        Ok(folders.into_iter().map(|folder| tool::attached("-L", folder)).collect())
    }
}
