// The driver API: arrays, textures and surfaces.
#include "driver.h"

static const struct {
  CUarray_format name;
  int bits;
  unsigned kind;
} formats[] = {
    {CU_AD_FORMAT_UNSIGNED_INT8, 8, M2S_ChannelKind_Unsigned},
    {CU_AD_FORMAT_UNSIGNED_INT16, 16, M2S_ChannelKind_Unsigned},
    {CU_AD_FORMAT_UNSIGNED_INT32, 32, M2S_ChannelKind_Unsigned},
    {CU_AD_FORMAT_SIGNED_INT8, 8, M2S_ChannelKind_Signed},
    {CU_AD_FORMAT_SIGNED_INT16, 16, M2S_ChannelKind_Signed},
    {CU_AD_FORMAT_SIGNED_INT32, 32, M2S_ChannelKind_Signed},
    {CU_AD_FORMAT_HALF, 16, M2S_ChannelKind_Float},
    {CU_AD_FORMAT_FLOAT, 32, M2S_ChannelKind_Float},
};

// What has no translation becomes a format that the host refuses.
static struct m2s_Format format(CUarray_format name, unsigned channels) {
  for (size_t i = 0; i < sizeof formats / sizeof *formats; i++) {
    int bits = formats[i].bits;
    if (formats[i].name == name && channels >= 1 && channels <= 4)
      return (struct m2s_Format){bits, bits * (channels > 1), bits * (channels > 2), bits * (channels > 3),
                                 formats[i].kind};
  }
  return (struct m2s_Format){.x = -1};
}

static CUarray_format name_of(struct m2s_Format format) {
  for (size_t i = 0; i < sizeof formats / sizeof *formats; i++)
    if (formats[i].bits == format.x && formats[i].kind == format.kind)
      return formats[i].name;
  return 0;
}

static unsigned channels_of(struct m2s_Format format) { return !!format.x + !!format.y + !!format.z + !!format.w; }

static unsigned flags_of(const struct m2s_Sampling *it) {
  return CU_TRSF_READ_AS_INTEGER * !it->normalized_read | CU_TRSF_NORMALIZED_COORDINATES * it->normalized_coordinates |
         CU_TRSF_SRGB * it->srgb | CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION * it->exact_trilinear |
         CU_TRSF_SEAMLESS_CUBEMAP * it->seamless;
}

static void set_flags(struct m2s_Sampling *it, unsigned flags) {
  it->normalized_read = !(flags & CU_TRSF_READ_AS_INTEGER);
  it->normalized_coordinates = flags & CU_TRSF_NORMALIZED_COORDINATES;
  it->srgb = flags & CU_TRSF_SRGB;
  it->exact_trilinear = flags & CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION;
  it->seamless = flags & CU_TRSF_SEAMLESS_CUBEMAP;
}

// Arrays

CUresult cuArrayCreate_v2(CUarray *array, const CUDA_ARRAY_DESCRIPTOR *it) {
  return REQUIRE(it) ?: CALL(ArrayCreate, {format(it->Format, it->NumChannels), it->Width, it->Height, 0, 0, 0}, array);
}
CUresult cuArray3DCreate_v2(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *it) {
  return REQUIRE(it)
             ?: CALL(ArrayCreate, {format(it->Format, it->NumChannels), it->Width, it->Height, it->Depth, it->Flags, 0},
                     array);
}
CUresult cuMipmappedArrayCreate(CUmipmappedArray *array, const CUDA_ARRAY3D_DESCRIPTOR *it, unsigned levels) {
  return REQUIRE(it)
             ?: CALL(ArrayCreate,
                     {format(it->Format, it->NumChannels), it->Width, it->Height, it->Depth, it->Flags, levels ?: 1},
                     array);
}
CUresult cuMipmappedArrayGetLevel(CUarray *array, CUmipmappedArray mipmapped, unsigned level) {
  return CALL(ArrayGetLevel, mipmapped, level, array);
}
CUresult cuArrayDestroy(CUarray array) { return CALL(ArrayDestroy, array); }
CUresult cuMipmappedArrayDestroy(CUmipmappedArray array) { return CALL(ArrayDestroy, array); }

CUresult cuArrayGetDescriptor_v2(CUDA_ARRAY_DESCRIPTOR *out, CUarray array) {
  struct m2s_ArrayShape it;
  return CALL(ArrayDescribe, array, &it) ?: REQUIRE(it.depth == 0) ?: STORE(out, ((CUDA_ARRAY_DESCRIPTOR){it.width, it.height, name_of(it.format), channels_of(it.format)}));
}

CUresult cuArray3DGetDescriptor_v2(CUDA_ARRAY3D_DESCRIPTOR *out, CUarray array) {
  struct m2s_ArrayShape it;
  return CALL(ArrayDescribe, array, &it)
             ?: STORE(out, ((CUDA_ARRAY3D_DESCRIPTOR){it.width, it.height, it.depth, name_of(it.format),
                                                      channels_of(it.format), it.flags}));
}

// References. Each setting is changed by reading them all into `it` and writing them back.

#define WITH_BINDING(reference, then)                                                                                  \
  ({                                                                                                                   \
    struct m2s_Binding it;                                                                                             \
    CALL(ReferenceDescribe, reference, &it) ?: (then);                                                                 \
  })
#define CHANGE(...) WITH_BINDING(texture, (__VA_ARGS__, CALL(ReferenceSet, texture, it.resource.format, it.sampling)))
#define READ(out, value) WITH_BINDING(texture, STORE(out, value))
#define BIND_ARRAY(reference, type)                                                                                    \
  CALL(ReferenceBind, reference, {.kind = M2S_ResourceType_##type, .address = array}, NULL)
#define READ_ARRAY(reference, type)                                                                                    \
  WITH_BINDING(reference, REQUIRE(it.resource.address &&it.resource.kind == M2S_ResourceType_##type)                   \
                              ?: STORE(array, (void *)it.resource.address))

static unsigned *address_mode(struct m2s_Sampling *it, unsigned axis) {
  return axis == 0 ? &it->u : axis == 1 ? &it->v : &it->w;
}

CUresult cuModuleGetTexRef(CUtexref *texture, CUmodule module, const char *name) {
  return CALL(ModuleGetReference, module, M2S_SymbolKind_Texture, name, texture);
}
CUresult cuModuleGetSurfRef(CUsurfref *surface, CUmodule module, const char *name) {
  return CALL(ModuleGetReference, module, M2S_SymbolKind_Surface, name, surface);
}
CUresult cuSurfRefSetArray(CUsurfref surface, CUarray array, unsigned flags) {
  return REQUIRE(flags == 0) ?: BIND_ARRAY(surface, Array);
}
CUresult cuSurfRefGetArray(CUarray *array, CUsurfref surface) { return READ_ARRAY(surface, Array); }
CUresult cuTexRefSetArray(CUtexref texture, CUarray array, unsigned flags) {
  return REQUIRE(flags <= CU_TRSA_OVERRIDE_FORMAT) ?: BIND_ARRAY(texture, Array);
}
CUresult cuTexRefGetArray(CUarray *array, CUtexref texture) { return READ_ARRAY(texture, Array); }
CUresult cuTexRefSetMipmappedArray(CUtexref texture, CUmipmappedArray array, unsigned flags) {
  return REQUIRE(flags <= CU_TRSA_OVERRIDE_FORMAT) ?: BIND_ARRAY(texture, MipmappedArray);
}
CUresult cuTexRefGetMipmappedArray(CUmipmappedArray *array, CUtexref texture) {
  return READ_ARRAY(texture, MipmappedArray);
}
CUresult cuTexRefSetAddress_v2(size_t *offset, CUtexref texture, CUdeviceptr address, size_t bytes) {
  return CALL(ReferenceBind, texture, {.kind = M2S_ResourceType_Linear, .address = pointer(address), .bytes = bytes},
              offset);
}
CUresult cuTexRefSetAddress2D_v3(CUtexref texture, const CUDA_ARRAY_DESCRIPTOR *it, CUdeviceptr address, size_t pitch) {
  return REQUIRE(it)
             ?: CALL(ReferenceBind, texture,
                     {M2S_ResourceType_Pitch2D, pointer(address), format(it->Format, it->NumChannels), it->Width,
                      it->Height, pitch},
                     NULL);
}
CUresult cuTexRefGetAddress_v2(CUdeviceptr *address, CUtexref texture) {
  return WITH_BINDING(texture, REQUIRE(it.resource.kind >= M2S_ResourceType_Linear)
                                   ?: STORE(address, device_pointer(it.resource.address)));
}

CUresult cuTexRefSetFormat(CUtexref texture, CUarray_format name, int channels) {
  return CHANGE(it.resource.format = format(name, channels));
}
CUresult cuTexRefGetFormat(CUarray_format *name, int *channels, CUtexref texture) {
  return (name ? READ(name, name_of(it.resource.format)) : 0)
             ?: channels ? READ(channels, channels_of(it.resource.format))
                         : 0;
}
CUresult cuTexRefSetAddressMode(CUtexref texture, int axis, CUaddress_mode mode) {
  return REQUIRE(axis >= 0 && axis < 3) ?: CHANGE(*address_mode(&it.sampling, axis) = mode);
}
CUresult cuTexRefGetAddressMode(CUaddress_mode *mode, CUtexref texture, int axis) {
  return REQUIRE(axis >= 0 && axis < 3) ?: READ(mode, *address_mode(&it.sampling, axis));
}
CUresult cuTexRefSetFlags(CUtexref texture, unsigned flags) { return CHANGE(set_flags(&it.sampling, flags)); }
CUresult cuTexRefGetFlags(unsigned *flags, CUtexref texture) { return READ(flags, flags_of(&it.sampling)); }
CUresult cuTexRefSetFilterMode(CUtexref texture, CUfilter_mode mode) { return CHANGE(it.sampling.filter = mode); }
CUresult cuTexRefGetFilterMode(CUfilter_mode *mode, CUtexref texture) { return READ(mode, it.sampling.filter); }
CUresult cuTexRefSetMipmapFilterMode(CUtexref texture, CUfilter_mode mode) {
  return CHANGE(it.sampling.level_filter = mode);
}
CUresult cuTexRefGetMipmapFilterMode(CUfilter_mode *mode, CUtexref texture) {
  return READ(mode, it.sampling.level_filter);
}
CUresult cuTexRefSetMipmapLevelBias(CUtexref texture, float bias) { return CHANGE(it.sampling.level_bias = bias); }
CUresult cuTexRefGetMipmapLevelBias(float *bias, CUtexref texture) { return READ(bias, it.sampling.level_bias); }
CUresult cuTexRefSetMipmapLevelClamp(CUtexref texture, float least, float most) {
  return CHANGE(it.sampling.min_level = least, it.sampling.max_level = most);
}
CUresult cuTexRefGetMipmapLevelClamp(float *least, float *most, CUtexref texture) {
  return WITH_BINDING(texture, STORE(least, it.sampling.min_level) ?: STORE(most, it.sampling.max_level));
}
CUresult cuTexRefSetMaxAnisotropy(CUtexref texture, unsigned most) { return CHANGE(it.sampling.anisotropy = most); }
CUresult cuTexRefGetMaxAnisotropy(int *most, CUtexref texture) { return READ(most, it.sampling.anisotropy); }
CUresult cuTexRefSetBorderColor(CUtexref texture, float *rgba) {
  return REQUIRE(rgba) ?: CHANGE(it.sampling.border = ((struct m2s_Colour){rgba[0], rgba[1], rgba[2], rgba[3]}));
}

CUresult cuTexRefGetBorderColor(float *rgba, CUtexref texture) {
  return WITH_BINDING(texture, STORE(rgba, it.sampling.border.r)
                                   ?: (rgba[1] = it.sampling.border.g, rgba[2] = it.sampling.border.b,
                                       rgba[3] = it.sampling.border.a, 0));
}

// Objects

static struct m2s_Resource resource(const CUDA_RESOURCE_DESC *what) {
  if (what->resType < CU_RESOURCE_TYPE_LINEAR)
    return (struct m2s_Resource){.kind = what->resType, .address = what->res.array.hArray};
  // The pointer and the format are in the same place for linear and pitched memory.
  struct m2s_Resource it = {what->resType,
                            pointer(what->res.linear.devPtr),
                            format(what->res.linear.format, what->res.linear.numChannels),
                            0,
                            0,
                            what->res.linear.sizeInBytes};
  if (what->resType == CU_RESOURCE_TYPE_PITCH2D) {
    it.width = what->res.pitch2D.width;
    it.height = what->res.pitch2D.height;
    it.bytes = what->res.pitch2D.pitchInBytes;
  }
  return it;
}

static CUDA_RESOURCE_DESC describe_resource(const struct m2s_Resource *it) {
  CUDA_RESOURCE_DESC what = {it->kind,
                             {.pitch2D = {device_pointer(it->address), name_of(it->format), channels_of(it->format),
                                          it->width, it->height, it->bytes}},
                             0};
  if (it->kind == CU_RESOURCE_TYPE_LINEAR)
    what.res.linear.sizeInBytes = it->bytes;
  return what;
}

static struct m2s_Sampling sampling(const CUDA_TEXTURE_DESC *how) {
  struct m2s_Sampling it = {
      .u = how->addressMode[0],
      .v = how->addressMode[1],
      .w = how->addressMode[2],
      .filter = how->filterMode,
      .border = {how->borderColor[0], how->borderColor[1], how->borderColor[2], how->borderColor[3]},
      .anisotropy = how->maxAnisotropy,
      .level_filter = how->mipmapFilterMode,
      .level_bias = how->mipmapLevelBias,
      .min_level = how->minMipmapLevelClamp,
      .max_level = how->maxMipmapLevelClamp};
  set_flags(&it, how->flags);
  return it;
}

static CUDA_TEXTURE_DESC describe_sampling(const struct m2s_Sampling *it) {
  return (CUDA_TEXTURE_DESC){{it->u, it->v, it->w},
                             it->filter,
                             flags_of(it),
                             it->anisotropy,
                             it->level_filter,
                             it->level_bias,
                             it->min_level,
                             it->max_level,
                             {it->border.r, it->border.g, it->border.b, it->border.a},
                             {0}};
}

#define WITH_OBJECT(kind, object, then)                                                                                \
  ({                                                                                                                   \
    struct m2s_Binding it;                                                                                             \
    CALL(ObjectDescribe, M2S_SymbolKind_##kind, object, &it) ?: (then);                                                \
  })

CUresult cuTexObjectCreate(CUtexObject *texture, const CUDA_RESOURCE_DESC *what, const CUDA_TEXTURE_DESC *how,
                           const CUDA_RESOURCE_VIEW_DESC *view) {
  return REQUIRE(what && how)
             ?: CALL(ObjectCreate, M2S_SymbolKind_Texture, {resource(what), sampling(how), VIEW(view), 0}, texture);
}
CUresult cuSurfObjectCreate(CUsurfObject *surface, const CUDA_RESOURCE_DESC *what) {
  return REQUIRE(what) ?: CALL(ObjectCreate, M2S_SymbolKind_Surface, {.resource = resource(what)}, surface);
}
CUresult cuTexObjectDestroy(CUtexObject texture) { return CALL(ObjectDestroy, M2S_SymbolKind_Texture, texture); }
CUresult cuSurfObjectDestroy(CUsurfObject surface) { return CALL(ObjectDestroy, M2S_SymbolKind_Surface, surface); }
CUresult cuTexObjectGetResourceDesc(CUDA_RESOURCE_DESC *what, CUtexObject texture) {
  return WITH_OBJECT(Texture, texture, STORE(what, describe_resource(&it.resource)));
}
CUresult cuSurfObjectGetResourceDesc(CUDA_RESOURCE_DESC *what, CUsurfObject surface) {
  return WITH_OBJECT(Surface, surface, STORE(what, describe_resource(&it.resource)));
}
CUresult cuTexObjectGetTextureDesc(CUDA_TEXTURE_DESC *how, CUtexObject texture) {
  return WITH_OBJECT(Texture, texture, STORE(how, describe_sampling(&it.sampling)));
}
CUresult cuTexObjectGetResourceViewDesc(CUDA_RESOURCE_VIEW_DESC *view, CUtexObject texture) {
  return WITH_OBJECT(Texture, texture,
                     REQUIRE(it.view.present) ?: STORE(view, ((CUDA_RESOURCE_VIEW_DESC){VIEW_MEMBERS(it.view)})));
}
