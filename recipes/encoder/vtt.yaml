# Its paper scale is in losses/vtt.yaml.
class_path: modules.nn.PatchEncoder
init_args: {width: 64, depth: 2, heads: 2, image_patch: 16, touch_patch: 16, cls_token: true}
